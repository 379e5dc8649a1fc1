package replay

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// Change is a decision whose outcome differs in the replay, or that cannot be replayed because a fact is missing.
type Change struct {
	Candidate string    `json:"candidate"`
	At        time.Time `json:"at"`
	Action    string    `json:"action"`
	Requestor string    `json:"requestor"`
	Resources []string  `json:"resources,omitempty"`
	Summary   string    `json:"summary,omitempty"`

	Was Outcome `json:"was"`
	// State is the last recorded state of the intent that the decision created.
	State api.State `json:"state,omitempty"`
	Now   *Outcome  `json:"now,omitempty"`
	// Follows names the intents, budgets, grants and earlier actions through which earlier changes affect this
	// decision.
	Follows []string `json:"follows,omitempty"`
	// Inexact is true if erased decisions might have affected the outcome.
	Inexact bool `json:"inexact,omitzero"`
	// Missing is the fact that the release needs, and the record lacks.
	Missing string `json:"missing,omitempty"`
}

// Outcome is the result of a decision, in the record or in the branch.
type Outcome struct {
	Decision api.Verdict `json:"decision"`
	// Intent is the intent that the decision creates, and Joins the intent of which it is a duplicate.
	Intent  string       `json:"intent,omitempty"`
	Joins   string       `json:"joins,omitempty"`
	Run     string       `json:"run,omitempty"`
	Reasons []api.Reason `json:"reasons,omitempty"`
	// Rules lists the rules that matched, and Quorums the approvals that the intent needs.
	Rules   []string     `json:"rules,omitempty"`
	Quorums []api.Quorum `json:"quorums,omitempty"`
}

func recordedOutcome(proposal, e *event) Outcome {
	o := Outcome{Decision: e.Data.Decision, Run: proposal.Data.Run, Rules: e.Data.Rules}
	if e.Data.Duplicate {
		o.Joins = cmp.Or(e.Data.Joins, e.Subject)
	} else if e.Data.State != "" {
		o.Intent, o.Quorums = e.Subject, e.Data.Quorums
	}
	for n, code := range e.Data.Reasons {
		o.Reasons = append(o.Reasons, api.Reason{Code: code})
		if n < len(e.details.Reasons) {
			o.Reasons[n].Message = e.details.Reasons[n]
		}
	}
	return o
}

// outcome returns the replayed outcome. Like the recorded one, it takes its messages from the decision's event, which
// has details that are withheld from the agent.
func (d *decision) outcome() Outcome {
	r := d.ruling
	decided := r.Events[1]
	o := Outcome{Decision: r.Decision.Decision, Reasons: r.Decision.Reasons}
	o.Rules, _ = decided.Data["rules"].([]string)
	messages, _ := decided.Content["reasons"].([]any)
	for n, message := range messages {
		o.Reasons[n].Message = canon.Text(message)
	}
	if r.Run != nil {
		o.Run = r.Run.ID
	}
	if r.Decision.Duplicate {
		o.Joins = r.Change.Intent.ID
	} else if r.Change != nil {
		o.Intent, o.Quorums = r.Change.Intent.ID, r.Change.Intent.Quorums
	}
	return o
}

// proceeds reports whether the decision creates an intent or admits a read, and so is charged to budgets.
func (o Outcome) proceeds() bool {
	return o.Intent != "" || o.Decision == api.Admitted && o.Joins == ""
}

func (o Outcome) codes() []api.Code {
	return canon.Distinct(text.Map(o.Reasons, func(r api.Reason) api.Code { return r.Code }))
}

func (o Outcome) ruled() api.Ruled {
	return api.Ruled{Decision: o.Decision, Reasons: o.codes(), Quorums: o.Quorums}
}

// equals compares two outcomes. It ignores the ids of new intents, and the messages and rule names, which a release may
// change freely.
func (o Outcome) equals(other Outcome) bool {
	return o.Joins == other.Joins && (o.Intent == "") == (other.Intent == "") && kernel.SameOutcome(o.ruled(),
		other.ruled())
}

// reportChange fills in the rest of a change, and stores it for [Report.Changes].
func (d *decision) reportChange(c Change) {
	p, m := d.proposal, d.event.details
	c.Candidate, c.At, c.Action, c.Requestor = p.Data.Candidate, d.event.Time, p.proposal.Action, p.Data.Requestor
	c.Was, c.Resources, c.Summary = d.was, m.Resources, m.Summary
	if c.Resources == nil && d.candidate != nil {
		c.Resources = d.candidate.Normal.Resources
	}
	if c.Summary == "" && c.Now != nil && c.Now.Intent != "" {
		c.Summary = d.ruling.Change.Intent.Binding.Summary
	}
	d.db.add("changes", string(canon.Encode(c)))
}

func (rp *replayer) changes(yield func(Change) bool) {
	if rp.Changed+rp.Missing == 0 {
		return
	}
	for item := range rp.db.oldest("changes") {
		var c Change
		rp.db.fail(canon.Decode([]byte(item), &c))
		if i := rp.intent(c.Was.Intent); i != nil {
			c.State = i.Recorded.State
		}
		if !yield(c) {
			return
		}
	}
}
