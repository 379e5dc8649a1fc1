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

// Scenario is a recorded intent, or a candidate that made none, as a file for [assure.Test].
type Scenario struct {
	Text string `json:"scenario"`
	// Whole is false if it ends with the decision, since what came after cannot be staged.
	Whole  bool `json:"whole"`
	Signed bool `json:"signed"`
}

// Archive is a record from which scenarios can be made.
type Archive struct {
	world  *world
	stages map[string]*assure.Stage
}

// Open reads an export as [Replay] does.
func Open(ctx context.Context, export io.Reader, o Options) (*Archive, error) {
	w, err := play(ctx, export, Options{Load: o.Load, Keys: o.Keys}, true)
	if err != nil {
		return nil, err
	}
	return &Archive{w, map[string]*assure.Stage{}}, nil
}

// Close lets go of what is on disk.
func (a *Archive) Close() error {
	for _, stage := range a.stages {
		stage.Close()
	}
	return a.world.shelf.close()
}

// setting is what stood around a decision, as far as a scenario has to enter it.
type setting struct {
	Grants []*kernel.Grant  `json:"grants"`
	Roles  []string         `json:"roles"`
	Case   *api.Case        `json:"case"`
	Claims []*api.CaseClaim `json:"claims"`
	// After names the stories that it rests on.
	After []string `json:"after"`
}

// setting is nil for a decision that could not be replayed.
func (d *decision) setting() *setting {
	if d.ruling == nil {
		return nil
	}
	p, placed := d.proposal.proposal, &d.proposal.Data
	s := &setting{Grants: d.facts.Grants, Roles: d.roles[placed.Requestor], Case: d.facts.Case, After: []string{placed.Undoes, p.RepeatOf, d.was.Joins}}
	for _, claim := range d.facts.Claims {
		if placed.Undoes != "" && claim.SupersededBy == "" || slices.Contains(p.Claims, claim.ID) {
			s.Claims = append(s.Claims, claim)
		}
	}
	if earlier := d.grounds.Earlier; earlier != nil && !d.was.takes() {
		s.After = append(s.After, earlier.ID)
	}
	for _, m := range slices.Concat(d.grounds.History, d.grounds.RivalsInDoubt) {
		s.After = append(s.After, m.ID)
	}
	for _, name := range d.grounds.Done {
		if d.under == nil || !slices.Contains(d.under.After, name) {
			continue
		}
		for id := range d.shelf.newest("did " + placed.Run + " " + name) {
			if did := get[step](d.shelf, "step "+id); d.succeeded(did, d.facts.Now) {
				s.After = append(s.After, cmp.Or(did.Intent, id))
				break
			}
		}
	}
	return s
}

// story is the events of one subject, from its own candidate on.
type story struct {
	*setting
	id                 string
	candidate, decided *event
	later              []*event
}

// story is nil if the record has no such decision, and has no setting if that cannot be replayed.
func (w *world) story(id string) *story {
	s := &story{id: id}
	for item := range w.shelf.oldest("story " + id) {
		e := new(event)
		w.shelf.fail(cmp.Or(canon.Decode([]byte(item), e), e.unpack()))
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
	s.setting = get[setting](w.shelf, "setting "+s.decided.Data.Candidate)
	return s
}

// mostStories is how many one scenario tells.
const mostStories = kernel.MaxHistory + 20

// cast is a story after those that it rests on, and they after theirs.
func (w *world) cast(last *story) []*story {
	all := []*story{last}
	for n := 0; n < len(all); n++ {
		for _, id := range all[n].After {
			if id == "" || len(all) == mostStories || slices.ContainsFunc(all, func(s *story) bool { return s.id == id }) {
				continue
			} else if s := w.story(id); s != nil && s.setting != nil {
				all = append(all, s)
			}
		}
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b *story) int { return a.decided.Time.Compare(b.decided.Time) })
	return all
}

// Scenario writes the fullest one that passes under the release which governed the intent. All that it expects is on record.
func (a *Archive) Scenario(ctx context.Context, id string) (Scenario, error) {
	w := a.world
	s := w.story(id)
	switch {
	case s == nil:
		return Scenario{}, cmp.Or(w.shelf.err, fmt.Errorf("the record has no intent or candidate %.60q; one that made or joined an intent goes by that intent's id", id))
	case s.setting == nil:
		return Scenario{}, fmt.Errorf("the content of %s, or of something that it rests on, has been erased", id)
	}
	r, err := w.governing(s.candidate.Data.Release)
	if err == nil && a.stages[r.Digest] == nil {
		var stage *assure.Stage
		stage, err = assure.NewStage(ctx, r)
		if err == nil {
			a.stages[r.Digest] = stage
		}
	}
	if err != nil {
		return Scenario{}, err
	}
	var failure string
	for _, plan := range plans(w.cast(s)) {
		text, err := write(w, r, plan)
		if err != nil {
			return Scenario{}, err
		}
		scenarios, err := assure.Load(r, []assure.File{{Name: id, Text: text}})
		if err != nil {
			failure = err.Error()
			continue
		}
		report, err := a.stages[r.Digest].Test(ctx, scenarios)
		if err != nil {
			return Scenario{}, err
		} else if report.OK {
			return Scenario{string(text), !plan.cut, w.Signed}, nil
		}
		failure = strings.Join(report.Scenarios[0].Failure.Lines(), "; ")
	}
	return Scenario{}, fmt.Errorf("%s rests on something that a scenario cannot stage, such as a spent budget or a halt: %s", id, failure)
}

// plan is one way to tell a story.
type plan struct {
	stories []*story
	// slack is how much longer than the record it waits, since readbacks keep their own time.
	slack time.Duration
	// rooted gives each agent its root grant, where policy would not issue its own as one. cut ends with the last decision.
	rooted, cut bool
}

// plans go from the best. An undo is told after what it undoes, and anything else alone if that will do.
func plans(cast []*story) (all []plan) {
	last := cast[len(cast)-1]
	casts := [][]*story{{last}, cast}
	if len(cast) == 1 {
		casts = casts[:1]
	} else if last.candidate.Data.Undoes != "" {
		slices.Reverse(casts)
	}
	for _, cut := range []bool{false, true} {
		for _, stories := range casts {
			for _, slack := range []time.Duration{0, 2 * time.Second, 20 * time.Minute} {
				all = append(all, plan{stories, slack, false, cut})
				if len(last.Grants) > 1 {
					all = append(all, plan{stories, slack, true, cut})
				}
			}
		}
	}
	return all
}
