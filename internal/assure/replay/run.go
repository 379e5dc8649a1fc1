package replay

import (
	"cmp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// run is a run in the branch. It has a new id there, but is stored under its recorded id.
type run struct {
	kernel.Run
	// Owner is the grant that started the run.
	Owner string `json:"owner,omitempty"`
	// Diverged is true if one of its decisions has changed.
	Diverged bool `json:"diverged,omitzero"`
}

// runStep is one candidate of a run.
type runStep struct {
	Candidate string `json:"candidate"`
	Action    string `json:"action"`
	// Kernel is nil if the decision could not be replayed.
	Kernel  *kernel.Step `json:"kernel,omitempty"`
	Now     Outcome      `json:"now"`
	Changed bool         `json:"changed,omitzero"`
	// Intent is the intent that the candidate created or joined in the branch. RecordedIntent is the one that it
	// created in the record.
	Intent         string `json:"intent,omitempty"`
	RecordedIntent string `json:"recorded_intent,omitempty"`
	// Returned is true for a read that returned its data in the record. Assumed is true if only the branch admits the
	// candidate.
	Returned bool `json:"returned,omitzero"`
	Assumed  bool `json:"assumed,omitzero"`
}

// lastSuccess returns the latest step of a run in which the action has succeeded in the branch, or nil.
func (d *decision) lastSuccess(runID, action string) *runStep {
	for id := range d.db.newest("action " + runID + " " + action) {
		s := get[runStep](d.db, "step "+id)
		succeeded := s.Now.proceeds() && (s.Returned || s.Assumed)
		if i := d.intent(s.Intent); i != nil {
			succeeded = i.inBranch(d.facts.Now).State.Done()
		}
		if succeeded {
			return s
		}
	}
	return nil
}

// run returns the run with this recorded id, and creates it if necessary.
func (rp *replayer) run(id string) *run {
	r := get[run](rp.db, "run "+id)
	if r == nil {
		r = &run{Run: kernel.Run{Run: api.Run{ID: ids.New("run"), Status: api.RunOpen}}}
		rp.db.put("run "+id, r)
	}
	return r
}

func (rp *replayer) applyRunEvent(e *event) {
	if e.Type == evidence.ReadReturned {
		if s := get[runStep](rp.db, "step "+e.Subject); s != nil {
			s.Returned = !slices.Contains(e.Data.Reasons, api.ReadFailed)
			rp.db.put("step "+e.Subject, s)
		}
		return
	}
	r := rp.run(e.Subject)
	switch cause := get[runStep](rp.db, "step "+e.Data.Candidate); {
	case e.Type == evidence.TurnOpened:
		r.Name, r.Turns, r.Owner = e.Data.Name, e.Data.Turn, cmp.Or(r.Owner, e.Data.Grant)
	case rp.branch == nil || cause == nil || cause.Kernel == nil: // otherwise the replayed decision has set the status
		r.Status, r.Why = e.Data.Status, "by "+e.Data.By
	}
	rp.db.put("run "+e.Subject, r)
}

// loadRunFacts loads what the kernel needs to know about the decision's run. The actions that a turn offered are as
// recorded, but have the digests of the replayed contracts.
func (d *decision) loadRunFacts(q *kernel.RunQuery) error {
	r, f, data, action := d.run(q.ID), &d.facts.Run, &d.proposal.Data, d.candidate.Action
	f.Run, f.Rejected, f.Done = &r.Run, d.inputs.Rejected, d.inputs.Done
	stopped := slices.Contains(d.event.Data.Reasons, api.RunEnded)
	if !stopped { // if the record says that the run had ended, the branch does not check its owner again
		f.Owner = get[kernel.Grant](d.db, "grant "+r.Owner)
	}
	if data.Offered != nil {
		f.Turn = &kernel.Turn{Number: data.Turn, Versions: data.Versions, Offered: map[string]string{}}
		if d.inputs.TurnOutdated {
			f.Turn.Offered[q.Action] = "another"
		} else if action != nil && (*data.Offered || d.oldAction == nil) {
			f.Turn.Offered[q.Action] = action.Digest
		}
	}
	if prior := get[runStep](d.db, "step "+data.Parent); prior != nil && prior.Kernel != nil {
		f.Prior = prior.Kernel
		if d.branch != nil && r.Diverged {
			i := d.intent(prior.Intent)
			f.Rejected = i != nil && f.Prior.Key == q.Key &&
				slices.Contains(i.inBranch(d.facts.Now).Reasons, api.ApprovalRejected)
		}
	} else {
		f.Rejected = false
		if data.Repeats > 0 {
			return errErased
		}
	}
	if d.branch == nil || !q.Done || !r.Diverged && d.sameKeys() && d.oldAction.After != nil {
		return nil
	}
	f.Done = nil
	for _, name := range action.After {
		if d.lastSuccess(q.ID, name) != nil {
			f.Done = append(f.Done, name)
		} else if slices.Contains(d.inputs.Done, name) {
			d.follows = appendUnique(d.follows, name)
		}
	}
	return nil
}

// addToRun adds the decision as a step of its run, if it has one.
func (d *decision) addToRun(now Outcome, same bool) {
	data := &d.proposal.Data
	if data.Run == "" {
		return
	}
	r := d.run(data.Run)
	s := &runStep{
		Candidate: data.Candidate, Action: cmp.Or(data.Action, d.proposal.proposal.Action), Now: now, Intent: now.Joins,
		RecordedIntent: d.was.Intent, Changed: !same, Assumed: now.proceeds() && !d.was.proceeds(),
	}
	if now.Intent != "" {
		s.Intent = cmp.Or(d.was.Intent, now.Intent)
	}
	r.Name, r.Requestor, r.Diverged = cmp.Or(r.Name, d.proposal.proposal.Run), data.Requestor, r.Diverged || !same
	r.Owner = cmp.Or(r.Owner, data.Grant)
	r.Steps++
	if d.ruling != nil && d.ruling.Step != nil {
		s.Kernel = d.ruling.Step
		if d.branch != nil {
			r.Status, r.Why = d.ruling.Run.Status, d.ruling.Run.Why
		}
	}
	d.db.put("run "+data.Run, r)
	d.db.put("step "+s.Candidate, s)
	if now.proceeds() || now.Joins != "" {
		d.db.add("action "+data.Run+" "+s.Action, s.Candidate)
	}
	if d.Run != "" && (d.Run == data.Run || d.Run == r.Name) {
		d.graded = appendUnique(d.graded, data.Run)
		d.db.add("steps "+data.Run, s.Candidate)
	}
}
