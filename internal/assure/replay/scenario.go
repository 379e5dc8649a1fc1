package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Scenario is a scenario file, for [assure.Test], that reproduces a recorded intent or a candidate that created none.
type Scenario struct {
	Text string `json:"scenario"`
	// Whole is false if the scenario ends at the decision, because the later events cannot be simulated.
	Whole  bool `json:"whole"`
	Signed bool `json:"signed"`
}

// Archive is a replayed record from which scenarios can be generated.
type Archive struct {
	replayer  *replayer
	sandboxes map[string]*assure.Sandbox
}

// Open reads an export as [Replay] does, with each decision under its original release. The caller must close the
// archive.
func Open(ctx context.Context, export io.Reader, o Options) (*Archive, error) {
	rp, err := replayExport(ctx, export, Options{Load: o.Load, Keys: o.Keys}, true)
	if err != nil {
		return nil, err
	}
	return &Archive{rp, map[string]*assure.Sandbox{}}, nil
}

// Close closes the sandboxes and deletes the temporary file.
func (a *Archive) Close() error {
	for _, sandbox := range a.sandboxes {
		sandbox.Close()
	}
	return a.replayer.db.close()
}

// decisionContext is what a scenario has to set up before it can reproduce a decision.
type decisionContext struct {
	Grants []*kernel.Grant  `json:"grants"`
	Roles  []string         `json:"roles"`
	Case   *api.Case        `json:"case"`
	Claims []*api.CaseClaim `json:"claims"`
	// After lists the ids of the intents and candidates that the decision depends on.
	After []string `json:"after"`
}

// context returns nil for a decision that could not be replayed.
func (d *decision) context() *decisionContext {
	if d.ruling == nil {
		return nil
	}
	p, data := d.proposal.proposal, &d.proposal.Data
	s := &decisionContext{
		Grants: d.facts.Grants, Roles: d.roles[data.Requestor], Case: d.facts.Case,
		After: []string{data.Undoes, p.RepeatOf, d.was.Joins},
	}
	for _, claim := range d.facts.Claims {
		if data.Undoes != "" && claim.SupersededBy == "" || slices.Contains(p.Claims, claim.ID) {
			s.Claims = append(s.Claims, claim)
		}
	}
	if earlier := d.inputs.Earlier; earlier != nil && !d.was.proceeds() {
		s.After = append(s.After, earlier.ID)
	}
	for _, m := range slices.Concat(d.inputs.History, d.inputs.RivalsInDoubt) {
		s.After = append(s.After, m.ID)
	}
	for _, name := range d.inputs.Done {
		if d.oldAction == nil || !slices.Contains(d.oldAction.After, name) {
			continue
		}
		if done := d.lastSuccess(data.Run, name); done != nil {
			s.After = append(s.After, cmp.Or(done.Intent, done.Candidate))
		}
	}
	return s
}

// timeline holds the events of one intent, or of a candidate that created none.
type timeline struct {
	*decisionContext
	id                 string
	candidate, decided *event
	later              []*event
}

// timeline returns nil if the record has no decision for the id. The result has no context if the decision could not be
// replayed.
func (rp *replayer) timeline(id string) *timeline {
	s := &timeline{id: id}
	for item := range rp.db.oldest("timeline " + id) {
		e := new(event)
		rp.db.fail(canon.Decode([]byte(item), e))
		rp.db.fail(e.unpack())
		switch e.Type {
		case evidence.CandidateRecorded:
			s.candidate = cmp.Or(s.candidate, e)
		case evidence.DecisionMade:
			s.decided = cmp.Or(s.decided, e)
		default:
			s.later = append(s.later, e)
		}
	}
	if s.decided == nil {
		return nil
	}
	s.decisionContext = get[decisionContext](rp.db, "context "+s.decided.Data.Candidate)
	return s
}

// maxTimelines limits how many timelines one scenario reproduces.
const maxTimelines = kernel.MaxHistory + 20

// withDependencies returns a timeline and all those that it depends on, directly or not, in the order of their
// decisions.
func (rp *replayer) withDependencies(last *timeline) []*timeline {
	all := []*timeline{last}
	for n := 0; n < len(all); n++ {
		for _, id := range all[n].After {
			if id == "" || len(all) == maxTimelines ||
				slices.ContainsFunc(all, func(s *timeline) bool { return s.id == id }) {
				continue
			} else if s := rp.timeline(id); s != nil && s.decisionContext != nil {
				all = append(all, s)
			}
		}
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b *timeline) int { return a.decided.Time.Compare(b.decided.Time) })
	return all
}

// Scenario generates a scenario for the intent or candidate with this id. It tries several plans, and returns the most
// complete scenario that passes under the original release. All its expectations come from the record.
func (a *Archive) Scenario(ctx context.Context, id string) (Scenario, error) {
	rp := a.replayer
	s := rp.timeline(id)
	switch {
	case s == nil:
		return Scenario{}, cmp.Or(rp.db.err, fmt.Errorf("the record has no intent or candidate %.60q; "+
			"if the candidate created or joined an intent, use the intent's id", id))
	case s.decisionContext == nil:
		return Scenario{}, fmt.Errorf("the content of %s, or of something that it depends on, has been erased", id)
	}
	r, err := rp.releaseByDigest(s.candidate.Data.Release)
	if err != nil {
		return Scenario{}, err
	}
	if a.sandboxes[r.Digest] == nil {
		sandbox, err := assure.NewSandbox(ctx, r)
		if err != nil {
			return Scenario{}, err
		}
		a.sandboxes[r.Digest] = sandbox
	}
	var failure string
	for _, plan := range plans(rp.withDependencies(s)) {
		text, err := writeScenario(rp, r, plan)
		if err != nil {
			return Scenario{}, err
		}
		scenarios, err := assure.Load(r, []assure.File{{Name: id, Text: text}})
		if err != nil {
			failure = err.Error()
			continue
		}
		report, err := a.sandboxes[r.Digest].Test(ctx, scenarios)
		if err != nil {
			return Scenario{}, err
		} else if report.OK {
			return Scenario{string(text), !plan.endAtDecision, rp.Signed}, nil
		}
		failure = strings.Join(report.Scenarios[0].Failure.Lines(), "; ")
	}
	return Scenario{}, fmt.Errorf("%s depends on something that a scenario cannot simulate, "+
		"such as a spent budget or a halt: %s", id, failure)
}

// plan is one way to write a scenario.
type plan struct {
	timelines []*timeline
	// slack is extra time to wait at the end, because readbacks may be scheduled differently than in the record.
	slack time.Duration
	// rootGrants gives each agent its root grant, in case policy would not issue the delegated grant directly.
	// endAtDecision omits everything after the last decision.
	rootGrants, endAtDecision bool
}

// plans returns the plans to try, best first. It prefers the last timeline alone to one with its dependencies, unless
// that timeline is an undo, which should follow the intent that it undoes.
func plans(timelines []*timeline) (all []plan) {
	last := timelines[len(timelines)-1]
	choices := [][]*timeline{{last}, timelines}
	if len(timelines) == 1 {
		choices = choices[:1]
	} else if last.candidate.Data.Undoes != "" {
		slices.Reverse(choices)
	}
	for _, endAtDecision := range []bool{false, true} {
		for _, chosen := range choices {
			for _, slack := range []time.Duration{0, 2 * time.Second, 20 * time.Minute} {
				all = append(all, plan{chosen, slack, false, endAtDecision})
				if len(last.Grants) > 1 {
					all = append(all, plan{chosen, slack, true, endAtDecision})
				}
			}
		}
	}
	return all
}
