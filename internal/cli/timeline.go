package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

func timeline(ctx context.Context, o client.Operator, id string) (events []api.Event, err error) {
	for page := (client.Page{}); ; {
		got, err := o.Timeline(ctx, id, page)
		if events = append(events, got.Events...); err != nil || got.Next == "" {
			return events, err
		}
		page.After = got.Next
	}
}

// happening holds the fields that any event of an intent may have.
type happening struct {
	State                                     api.State
	Agent, Requestor, By, Workload, Connector string
	Decision, Outcome, Finding, Detail, Note  string
	Attempt                                   int
	Duplicate, Resume, Late, Forced           bool
	Reasons                                   []string
}

// timelineLines tells the story, with each state where it begins and each reason where it is new.
func timelineLines(events []api.Event) (lines []string) {
	var day, why string
	var state api.State
	for _, e := range events {
		// The content's reasons are words, and replace the data's codes unless they were erased.
		var h happening
		_, _ = json.Unmarshal(e.Data, &h), json.Unmarshal(e.Content, &h)
		if today := e.Time.Local().Format("2006-01-02 MST"); today != day {
			day, lines = today, append(lines, today)
		}
		moved := h.State != "" && h.State != state
		lines = append(lines, e.Time.Local().Format(time.TimeOnly)+"  "+when(moved, "["+string(h.State)+"] ")+h.words(evidence.Type(e.Type)))
		state = cmp.Or(h.State, state)
		if now := strings.Join(h.Reasons, "; "); now != why && now != "" {
			why, lines = now, append(lines, "            "+now)
		}
	}
	return lines
}

var (
	attemptWords = map[string]string{
		"ok": "was accepted by the target", "busy": "found the target busy", "refused": "was refused by the target",
		"not_sent": "never left", "in_doubt": "may or may not have taken effect",
	}
	findingWords = map[string]string{
		"applied": "saw the effect", "absent": "found nothing", "pending": "found it under way", "rejected": "found it turned down",
		"diverged": "found what the contract does not expect", "unavailable": "learned nothing",
	}
)

func (h happening) words(kind evidence.Type) string {
	attempt := fmt.Sprint("attempt ", h.Attempt)
	return cmp.Or(map[evidence.Type]string{
		evidence.CandidateRecorded: h.Agent + " proposed it for " + h.Requestor,
		evidence.DecisionMade:      "decided: " + h.Decision + when(h.Duplicate, ", as a duplicate that sent nothing"),
		evidence.ApprovalGiven:     h.By + " approved it" + prefixed(": ", h.Note),
		evidence.ApprovalRefused:   h.By + " rejected it",
		evidence.ApprovalRevoked:   h.By + " took their approval back",
		evidence.GatePassed:        attempt + when(h.Resume, ", a resume,") + " passed the gate to " + h.Connector,
		evidence.GateHeld:          "the gate held it back",
		evidence.AttemptReported:   when(h.Late, "late news: ") + attempt + " " + cmp.Or(attemptWords[h.Outcome], h.Outcome) + prefixed(": ", h.Detail),
		evidence.ReadbackMade:      "the readback " + cmp.Or(findingWords[h.Finding], h.Finding) + prefixed(": ", h.Detail),
		evidence.IntentTimedOut:    "a time limit passed",
		evidence.IntentCancelled:   h.By + " asked to cancel it",
		evidence.IntentResolved:    h.By + " resolved it as " + h.Outcome + when(h.Forced, ", by force"),
		evidence.IntentRekeyed:     "a new release gave it other keys",
	}[kind], string(kind))
}
