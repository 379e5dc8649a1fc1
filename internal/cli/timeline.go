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
	"github.com/doorsill/doorsill/internal/kernel"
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
	State, Was                                          api.State
	Agent, Requestor, By, Approver, Connector, Workload string
	Decision, Outcome, Finding, Detail, Note            string
	Compensation, Why, Advance                          string
	Request                                             string `json:"refused"`
	Advice                                              map[string]string
	Attempt                                             int
	Duplicate, Resume, Late, Forced                     bool
	Reasons                                             []string
}

// timelineLines tells the story, with each state where it begins and each
// reason where it is new. Polls that found the same thing share a line.
func timelineLines(events []api.Event) (lines []string) {
	var day, said, why string
	var state api.State
	repeats := 0
	for _, e := range events {
		h, at := happened(e), e.Time.Local().Format(time.TimeOnly)
		words, reasons := h.words(evidence.Type(e.Type)), strings.Join(h.Reasons, "; ")
		moved := h.State != "" && h.State != state
		if today := e.Time.Local().Format("2006-01-02 MST"); today != day {
			day, said, lines = today, "", append(lines, today)
		}
		if words == said && reasons == why && !moved {
			repeats++
			lines = append(lines[:len(lines)-min(repeats-1, 1)], at+"  the same, "+count(repeats, "more time"))
			continue
		}
		lines = append(lines, at+"  "+when(moved, "["+string(h.State)+"] ")+words)
		if reasons != why && reasons != "" {
			lines = append(lines, "            "+reasons)
		}
		state, said, why, repeats = cmp.Or(h.State, state), words, reasons, 0
	}
	return lines
}

// happened reads an event. The reasons in its content are words, and replace
// the codes in its data unless the content has been erased.
func happened(e api.Event) (h happening) {
	_, _ = json.Unmarshal(e.Data, &h), json.Unmarshal(e.Content, &h)
	return h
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
		evidence.CandidateRecorded:    h.Agent + " proposed it for " + h.Requestor,
		evidence.DecisionMade:         "decided: " + h.Decision + when(h.Duplicate, ", as a duplicate that sent nothing"),
		evidence.ApprovalGiven:        h.By + " approved it" + inAdvance(h.Advance) + prefixed(": ", h.Note),
		evidence.ApprovalRefused:      h.By + " rejected it",
		evidence.ApprovalRevoked:      h.By + " took back the approval of " + h.Approver,
		evidence.GatePassed:           attempt + when(h.Resume, ", a resume,") + " passed the gate to " + h.Connector + when(h.Workload != kernel.InProcess, prefixed(", leased to ", h.Workload)),
		evidence.GateHeld:             "the gate held it back",
		evidence.AttemptReported:      when(h.Late, "late news, after the deadline: ") + attempt + " " + cmp.Or(attemptWords[h.Outcome], h.Outcome) + prefixed(": ", h.Detail),
		evidence.ReadbackMade:         "the readback " + cmp.Or(findingWords[h.Finding], h.Finding) + prefixed(": ", h.Detail),
		evidence.IntentTimedOut:       cmp.Or(when(h.Was == api.Sending, "no report of the attempt came by its deadline"), "a time limit passed"),
		evidence.IntentCancelled:      h.By + " asked to cancel it",
		evidence.IntentResolved:       h.By + " resolved it as " + h.Outcome + when(h.Forced, ", by force"),
		evidence.CompensationAdmitted: h.By + " proposed to undo it, as " + h.Compensation,
		evidence.RequestRefused:       h.By + " asked to " + h.Request + " it, and was refused",
		evidence.ContentErased:        when(h.Why == "retention", "its retention ended, and its content was erased") + when(h.Why != "retention", h.By+" had its content erased"),
		evidence.StateRead:            h.Agent + " read the state for " + h.Requestor,
		evidence.ReadReturned:         "the read through " + h.Connector + " ended",
		evidence.AdvanceGiven:         h.By + " approved it in advance for " + h.Requestor,
		evidence.AdvanceWithdrawn:     h.By + " withdrew the approval",
		evidence.OutputRecorded:       h.Agent + " offered it for " + h.Requestor,
		evidence.IntentRekeyed:        "a new release gave it other keys",
		evidence.IntentRestored:       "the database was restored from a backup, which cannot say whether it was sent since",
	}[kind], string(kind))
}
