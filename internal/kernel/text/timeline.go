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
func ParseEvent(e api.Event) (f EventFields) {
	_ = json.Unmarshal(e.Data, &f)
	_ = json.Unmarshal(e.Content, &f)
	return f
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
		f, kind := ParseEvent(e), evidence.Type(e.Type)
		step := Step{EventFields: f, Type: kind, Time: e.Time, Text: f.describe(kind)}
		step.ChangesState = f.State != "" && f.State != state
		reasons := strings.Join(f.Reasons, "; ")
		n := len(steps) - 1
		if n >= 0 && steps[n].Text == step.Text && bytes.Equal(steps[n].Saw, f.Saw) && reasons == why && !step.ChangesState {
			steps[n].Repeats, steps[n].Until = steps[n].Repeats+1, e.Time
			continue
		}
		step.Why = When(reasons != why, reasons)
		steps = append(steps, step)
		state, why = cmp.Or(f.State, state), reasons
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
		"applied": "saw the effect", "absent": "found nothing", "pending": "found it under way",
		"rejected": "found it rejected",
		"diverged": "found what the contract does not expect", "unavailable": "learned nothing",
	}
)

func (f EventFields) describe(kind evidence.Type) string {
	attempt := fmt.Sprint("attempt ", f.Attempt)
	return cmp.Or(map[evidence.Type]string{
		evidence.CandidateRecorded: f.Agent + " proposed it for " + f.Requestor,
		evidence.DecisionMade:      "decided: " + f.Decision + When(f.Duplicate, ", as a duplicate that sent nothing"),
		evidence.ApprovalGiven: f.By + " approved it" + Prefixed(", in advance as ", f.Advance) +
			SignedBy(f.Passkey.Fingerprint()) + Prefixed(": ", f.Note),
		evidence.ApprovalRefused: f.By + " rejected it",
		evidence.ApprovalRevoked: f.By + " took back the approval of " + f.Approver,
		evidence.GatePassed: attempt + When(f.Resume, ", a resume,") + " passed the gate to " + f.Connector +
			When(f.Workload != kernel.InProcess, Prefixed(", leased to ", f.Workload)),
		evidence.GateHeld: "the gate held it back",
		evidence.AttemptReported: When(f.Late, "late report, after the deadline: ") + attempt + " " +
			Attempt(f.Outcome) + Prefixed(": ", f.Detail),
		evidence.ReadbackMade: "the readback " + Finding(f.Finding) + Prefixed(": ", f.Detail),
		evidence.IntentTimedOut: Either(f.Was == api.Sending, "no report of the attempt came by its deadline",
			"a time limit passed"),
		evidence.IntentCancelled:      f.By + " asked to cancel it",
		evidence.IntentResolved:       f.By + " resolved it as " + f.Outcome + When(f.Forced, ", by force"),
		evidence.CompensationAdmitted: f.By + " proposed to undo it, as " + f.Compensation,
		evidence.RequestRefused:       f.By + " asked to " + f.Refused + " it, and was refused",
		evidence.ContentErased: Either(f.Why == "retention", "its retention ended, and its content was erased",
			f.By+" had its content erased"),
		evidence.StateRead:        f.Agent + " read the state for " + f.Requestor,
		evidence.ReadReturned:     "the read through " + f.Connector + " ended",
		evidence.AdvanceGiven:     f.By + " approved it in advance for " + f.Requestor,
		evidence.AdvanceWithdrawn: f.By + " withdrew the approval",
		evidence.OutputRecorded:   f.Agent + " offered it for " + f.Requestor,
		evidence.IntentRekeyed:    "a new release changed its consequence or resource keys",
		evidence.IntentRestored:   "the database lost history, so it cannot say whether this was sent",
	}[kind], string(kind))
}
