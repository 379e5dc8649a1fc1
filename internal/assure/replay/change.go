package replay

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Change is a decision that comes out otherwise, or that cannot be made for want of a fixture.
type Change struct {
	Candidate string    `json:"candidate"`
	At        time.Time `json:"at"`
	Action    string    `json:"action"`
	Requestor string    `json:"requestor"`
	Resources []string  `json:"resources,omitempty"`
	Summary   string    `json:"summary,omitempty"`

	Was Outcome `json:"was"`
	// State is where the record leaves the intent that it made.
	State api.State `json:"state,omitempty"`
	Now   *Outcome  `json:"now,omitempty"`
	// Follows names the intents, budgets, grants and earlier actions that stand otherwise because of earlier changes.
	Follows []string `json:"follows,omitempty"`
	// Inexact says that erased decisions may have counted towards it.
	Inexact bool `json:"inexact,omitzero"`
	// Missing is the fact that the release needs, and the record lacks.
	Missing string `json:"missing,omitempty"`
}

// Outcome is what a decision comes to, in the record or in the branch.
type Outcome struct {
	Decision api.Verdict `json:"decision"`
	// Intent is the one that it makes, and Joins the one of which it is a duplicate.
	Intent  string       `json:"intent,omitempty"`
	Joins   string       `json:"joins,omitempty"`
	Run     string       `json:"run,omitempty"`
	Reasons []api.Reason `json:"reasons,omitempty"`
	// Rules are those that matched, and Quorums the approvals that its intent needs.
	Rules   []string     `json:"rules,omitempty"`
	Quorums []api.Quorum `json:"quorums,omitempty"`
}

func recorded(proposal, e *event) Outcome {
	o := Outcome{Decision: e.Data.Decision, Run: proposal.Data.Run, Rules: e.Data.Rules}
	if e.Data.Duplicate {
		o.Joins = cmp.Or(e.Data.Joins, e.Subject)
	} else if e.Data.State != "" {
		o.Intent, o.Quorums = e.Subject, e.Data.Quorums
	}
	for n, code := range e.Data.Reasons {
		o.Reasons = append(o.Reasons, api.Reason{Code: code})
		if n < len(e.made.Reasons) {
			o.Reasons[n].Message = e.made.Reasons[n]
		}
	}
	return o
}

// outcome is taken from the ruling's event, as the recorded one is, and so has the words that an agent is spared.
func (d *decision) outcome() Outcome {
	r := d.ruling
	made := r.Events[1]
	o := Outcome{Decision: r.Decision.Decision, Reasons: r.Decision.Reasons}
	o.Rules, _ = made.Data["rules"].([]string)
	words, _ := made.Content["reasons"].([]any)
	for n, message := range words {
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

// takes reports whether it makes an intent or admits a read.
func (o Outcome) takes() bool { return o.Intent != "" || o.Decision == api.Admitted && o.Joins == "" }

func (o Outcome) codes() (all []api.Code) {
	for _, r := range o.Reasons {
		all = append(all, r.Code)
	}
	return canon.Distinct(all)
}

func (o Outcome) ruled() api.Ruled {
	return api.Ruled{Decision: o.Decision, Reasons: o.codes(), Quorums: o.Quorums}
}

// equals leaves aside new ids, and the words and names that a release is free to change.
func (o Outcome) equals(other Outcome) bool {
	return o.Joins == other.Joins && (o.Intent == "") == (other.Intent == "") && kernel.SameOutcome(o.ruled(), other.ruled())
}

// list completes a change, and keeps it for the report.
func (d *decision) list(c Change) {
	p, m := d.proposal, d.event.made
	c.Candidate, c.At, c.Action, c.Requestor = p.Data.Candidate, d.event.Time, p.proposal.Action, p.Data.Requestor
	c.Was, c.Resources, c.Summary = d.was, m.Resources, m.Summary
	if c.Resources == nil && d.candidate != nil {
		c.Resources = d.candidate.Normal.Resources
	}
	if c.Summary == "" && c.Now != nil && c.Now.Intent != "" {
		c.Summary = d.ruling.Change.Intent.Binding.Summary
	}
	d.shelf.add("changes", string(canon.Encode(c)))
}

func (w *world) changes(yield func(Change) bool) {
	if w.Changed+w.Missing == 0 {
		return
	}
	for item := range w.shelf.oldest("changes") {
		var c Change
		w.shelf.fail(canon.Decode([]byte(item), &c))
		if i := w.intent(c.Was.Intent); i != nil {
			c.State = i.Recorded.State
		}
		if !yield(c) {
			return
		}
	}
}
