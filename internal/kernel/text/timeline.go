package text

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
)

// EventFields holds the fields that any event of an intent may have.
type EventFields struct {
	State, Was                                          api.State
	Agent, Requestor, By, Approver, Connector, Workload string
	Decision, Outcome, Finding, Detail, Note            string
	Compensation, Why, Advance, Refused                 string
	Advice                                              map[string]string
	Passkey                                             *evidence.Signature
	Attempt                                             int
	Duplicate, Resume, Late, Forced                     bool
	Reasons                                             []string
	Args, Request, Result, Saw                          json.RawMessage
}

// ParseEvent decodes an event. The reason messages in its content replace the reason codes in its data, unless the
// content has been erased.
func ParseEvent(e api.Event) (h EventFields) {
	_, _ = json.Unmarshal(e.Data, &h), json.Unmarshal(e.Content, &h)
	return h
}

// Step is one entry of a timeline: an event, together with any identical events that follow it, such as repeated polls.
type Step struct {
	EventFields
	Type        evidence.Type
	Time, Until time.Time
	Text        string
	// Why holds the reasons, if they differ from the previous step's.
	Why string
	// ChangesState is true if the intent entered State at this step.
	ChangesState bool
	Repeats      int
}

// Timeline turns the events of one subject into steps for display.
func Timeline(events []api.Event) (steps []Step) {
	var state api.State
	var why string
	for _, e := range events {
		h, kind := ParseEvent(e), evidence.Type(e.Type)
		step, reasons := Step{EventFields: h, Type: kind, Time: e.Time, Text: h.describe(kind), ChangesState: h.State != "" && h.State != state}, strings.Join(h.Reasons, "; ")
		if n := len(steps) - 1; n >= 0 && steps[n].Text == step.Text && bytes.Equal(steps[n].Saw, h.Saw) && reasons == why && !step.ChangesState {
			steps[n].Repeats, steps[n].Until = steps[n].Repeats+1, e.Time
			continue
		}
		step.Why = When(reasons != why, reasons)
		steps, state, why = append(steps, step), cmp.Or(h.State, state), reasons
	}
	return steps
}

// Attempt describes the outcome of an attempt.
func Attempt(outcome string) string { return cmp.Or(attemptText[outcome], outcome, "is under way") }

// Finding describes the finding of a readback.
func Finding(finding string) string { return cmp.Or(findingText[finding], finding) }

var (
	attemptText = map[string]string{
		"ok": "was accepted by the target", "busy": "found the target busy", "refused": "was refused by the target",
		"not_sent": "was not sent", "in_doubt": "may or may not have taken effect",
	}
	findingText = map[string]string{
		"applied": "saw the effect", "absent": "found nothing", "pending": "found it under way", "rejected": "found it rejected",
		"diverged": "found what the contract does not expect", "unavailable": "learned nothing",
	}
)

func (h EventFields) describe(kind evidence.Type) string {
	attempt := fmt.Sprint("attempt ", h.Attempt)
	return cmp.Or(map[evidence.Type]string{
		evidence.CandidateRecorded:    h.Agent + " proposed it for " + h.Requestor,
		evidence.DecisionMade:         "decided: " + h.Decision + When(h.Duplicate, ", as a duplicate that sent nothing"),
		evidence.ApprovalGiven:        h.By + " approved it" + Prefixed(", in advance as ", h.Advance) + SignedBy(h.Passkey.Fingerprint()) + Prefixed(": ", h.Note),
		evidence.ApprovalRefused:      h.By + " rejected it",
		evidence.ApprovalRevoked:      h.By + " took back the approval of " + h.Approver,
		evidence.GatePassed:           attempt + When(h.Resume, ", a resume,") + " passed the gate to " + h.Connector + When(h.Workload != kernel.InProcess, Prefixed(", leased to ", h.Workload)),
		evidence.GateHeld:             "the gate held it back",
		evidence.AttemptReported:      When(h.Late, "late news, after the deadline: ") + attempt + " " + Attempt(h.Outcome) + Prefixed(": ", h.Detail),
		evidence.ReadbackMade:         "the readback " + Finding(h.Finding) + Prefixed(": ", h.Detail),
		evidence.IntentTimedOut:       Either(h.Was == api.Sending, "no report of the attempt came by its deadline", "a time limit passed"),
		evidence.IntentCancelled:      h.By + " asked to cancel it",
		evidence.IntentResolved:       h.By + " resolved it as " + h.Outcome + When(h.Forced, ", by force"),
		evidence.CompensationAdmitted: h.By + " proposed to undo it, as " + h.Compensation,
		evidence.RequestRefused:       h.By + " asked to " + h.Refused + " it, and was refused",
		evidence.ContentErased:        Either(h.Why == "retention", "its retention ended, and its content was erased", h.By+" had its content erased"),
		evidence.StateRead:            h.Agent + " read the state for " + h.Requestor,
		evidence.ReadReturned:         "the read through " + h.Connector + " ended",
		evidence.AdvanceGiven:         h.By + " approved it in advance for " + h.Requestor,
		evidence.AdvanceWithdrawn:     h.By + " withdrew the approval",
		evidence.OutputRecorded:       h.Agent + " offered it for " + h.Requestor,
		evidence.IntentRekeyed:        "a new release changed its consequence or resource keys",
		evidence.IntentRestored:       "the database lost history, so it cannot say whether this was sent",
	}[kind], string(kind))
}
