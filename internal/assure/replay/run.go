package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// run is one in the branch, where it has an id of its own. It is kept under the record's.
type run struct {
	kernel.Run
	// Owner is the grant that began it.
	Owner string `json:"owner,omitempty"`
	// Parted says that one of its decisions has changed.
	Parted bool `json:"parted,omitzero"`
}

// step is one candidate of a run.
type step struct {
	Candidate string `json:"candidate"`
	Action    string `json:"action"`
	// Kernel is nil if it could not be replayed.
	Kernel  *kernel.Step `json:"kernel,omitempty"`
	Now     Outcome      `json:"now"`
	Changed bool         `json:"changed,omitzero"`
	// Intent is the one that it made or joined in the branch, and Made the one that it made in the record.
	Intent string `json:"intent,omitempty"`
	Made   string `json:"made,omitempty"`
	// Returned says that it is a read which gave its data in the record, and Assumed that only the branch admits it.
	Returned bool `json:"returned,omitzero"`
	Assumed  bool `json:"assumed,omitzero"`
}

// succeeded reports whether it has, in the branch.
func (w *world) succeeded(s *step, now time.Time) bool {
	if i := w.intent(s.Intent); i != nil {
		return i.at(now).State.Done()
	}
	return s.Now.takes() && (s.Returned || s.Assumed)
}

func (w *world) run(id string) *run {
	r := get[run](w.shelf, "run "+id)
	if r == nil {
		r = &run{Run: kernel.Run{Run: api.Run{ID: ids.New("run"), Status: api.RunOpen}}}
		w.shelf.put("run "+id, r)
	}
	return r
}

func (w *world) followRun(e *event) {
	if e.Type == evidence.ReadReturned {
		if s := get[step](w.shelf, "step "+e.Subject); s != nil {
			s.Returned = !slices.Contains(e.Data.Reasons, api.ReadFailed)
			w.shelf.put("step "+e.Subject, s)
		}
		return
	}
	r := w.run(e.Subject)
	switch cause := get[step](w.shelf, "step "+e.Data.Candidate); {
	case e.Type == evidence.TurnOpened:
		r.Name, r.Turns, r.Owner = e.Data.Name, e.Data.Turn, cmp.Or(r.Owner, e.Data.Grant)
	case w.branch == nil || cause == nil || cause.Kernel == nil: // otherwise the branch has had its own say
		r.Status, r.Why = e.Data.Status, "by "+e.Data.By
	}
	w.shelf.put("run "+e.Subject, r)
}

// gatherRun finds what a decision sees of its run. What a turn offered is a fixture, but for the digest of the contract.
func (d *decision) gatherRun(w *kernel.RunQuery) error {
	r, f, placed, action := d.run(w.ID), &d.facts.Run, &d.proposal.Data, d.candidate.Action
	f.Run, f.Rejected, f.Done = &r.Run, d.grounds.Rejected, d.grounds.Done
	stopped := slices.ContainsFunc(d.was.Reasons, func(why api.Reason) bool { return why.Code == api.RunEnded })
	if !stopped { // the record is the word on who could stop it
		f.Owner = get[kernel.Grant](d.shelf, "grant "+r.Owner)
	}
	if placed.Offered != nil {
		f.Turn = &kernel.Turn{Number: placed.Turn, Versions: placed.Versions, Offered: map[string]string{}}
		if d.grounds.TurnOutdated {
			f.Turn.Offered[w.Action] = "another"
		} else if action != nil && (*placed.Offered || d.under == nil) {
			f.Turn.Offered[w.Action] = action.Digest
		}
	}
	if prior := get[step](d.shelf, "step "+placed.Parent); prior != nil && prior.Kernel != nil {
		f.Prior = prior.Kernel
		if d.branch != nil && r.Parted {
			i := d.intent(prior.Intent)
			f.Rejected = i != nil && f.Prior.Key == w.Key && slices.Contains(i.at(d.facts.Now).Reasons, api.ApprovalRejected)
		}
	} else if f.Rejected = false; placed.Repeats > 0 {
		return errErased
	}
	if d.branch == nil || !w.Done || !r.Parted && d.keyedAlike() && d.under.After != nil {
		return nil
	}
	f.Done = nil
	for _, name := range action.After {
		for id := range d.shelf.newest("did " + w.ID + " " + name) {
			if d.succeeded(get[step](d.shelf, "step "+id), d.facts.Now) {
				f.Done = append(f.Done, name)
				break
			}
		}
		if slices.Contains(d.grounds.Done, name) && !slices.Contains(f.Done, name) {
			d.follows = adding(d.follows, name)
		}
	}
	return nil
}

// place enters a decision in its run, if it has one.
func (d *decision) place(now Outcome, same bool) {
	placed := &d.proposal.Data
	if placed.Run == "" {
		return
	}
	r := d.run(placed.Run)
	s := &step{
		Candidate: placed.Candidate, Action: cmp.Or(placed.Action, d.proposal.proposal.Action), Now: now, Intent: now.Joins, Made: d.was.Intent,
		Changed: !same, Assumed: now.takes() && !d.was.takes(),
	}
	if now.Intent != "" {
		s.Intent = cmp.Or(d.was.Intent, now.Intent)
	}
	r.Name, r.Requestor, r.Parted = cmp.Or(r.Name, d.proposal.proposal.Run), placed.Requestor, r.Parted || !same
	r.Owner = cmp.Or(r.Owner, placed.Grant)
	r.Steps++
	if d.ruling != nil && d.ruling.Step != nil {
		s.Kernel = d.ruling.Step
		if d.branch != nil {
			r.Status, r.Why = d.ruling.Run.Status, d.ruling.Run.Why
		}
	}
	d.shelf.put("run "+placed.Run, r)
	d.shelf.put("step "+s.Candidate, s)
	if now.takes() || now.Joins != "" {
		d.shelf.add("did "+placed.Run+" "+s.Action, s.Candidate)
	}
	if d.Run != "" && (d.Run == placed.Run || d.Run == r.Name) {
		d.graded = adding(d.graded, placed.Run)
		d.shelf.add("steps "+placed.Run, s.Candidate)
	}
}
