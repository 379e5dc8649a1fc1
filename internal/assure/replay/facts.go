package replay

import (
	"cmp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// This file rebuilds the kernel's facts for a replayed decision. It uses the inputs that were recorded with the
// decision wherever they still hold. It computes a fact from the replayer's state only if an earlier change affects it,
// or if the original decision did not need it.

// loadFacts loads the facts that the kernel needs before any state is read.
func (d *decision) loadFacts(q kernel.FactQuery) error {
	f := &d.facts
	if q.Run != nil {
		if err := d.loadRunFacts(q.Run); err != nil {
			return err
		}
	}
	d.inputs.RestoreFacts(d.candidate, f)
	if q.Consequence != "" && !d.inputsStillHold(q) {
		if err := d.loadRelatedIntents(q); err != nil {
			return err
		}
	}
	f.JoinCheck = d.inputs.RestoreJoinCheck(d.candidate, *f)
	if c := get[storedCase](d.db, "case "+kernel.CaseSubject(q.Case)); q.Case != "" && c != nil {
		f.Case, d.caseErased = c.Case, c.Erased
		if q.Claims {
			f.Claims = d.claims(kernel.CaseSubject(q.Case))
		}
	}
	return nil
}

// loadPolicyFacts loads the facts that the kernel needs once state has been read.
func (d *decision) loadPolicyFacts(q kernel.FactQuery, reading *kernel.Reading) error {
	f, g := &d.facts, d.inputs
	if reading == nil {
		return nil
	} else if d.caseErased {
		return errErased
	}
	f.Roles, f.LastRead = g.Roles, g.RestoreLastRead(d.candidate, reading)
	if !d.reachedPolicy() {
		f.Roles = d.roles
	}
	if q.Halts {
		for _, name := range canon.Keys(d.halts) {
			f.Halts = append(f.Halts, d.halts[name])
		}
	}
	if q.StateHash != "" {
		f.RecordedState = get[kernel.RecordedState](d.db, "seen "+q.StateHash)
	}
	f.PreApprovals = slices.DeleteFunc(f.PreApprovals, func(a *kernel.PreApproval) bool {
		return get[string](d.db, "used "+a.ID) != nil
	})
	f.MeterUsage, d.charges = map[string]int64{}, q.AllCharges(f.Grants)
	for _, c := range d.charges {
		f.MeterUsage[c.Meter] = d.used(c)
	}
	if q.History {
		return d.loadHistory(q)
	}
	return nil
}

// used returns a meter's total in the branch: the recorded total, adjusted by the difference in spending between the
// two histories. For a budget that the record lacks, it returns the branch's own total.
func (d *decision) used(c policy.Charge) int64 {
	m, known := d.inputs.Meters[c.Meter]
	known = known && d.oldAction != nil && !slices.ContainsFunc(d.oldAction.Policy.Budgets, func(b policy.Budget) bool {
		return b.Name == c.Budget && b.Window != c.Window
	})
	if d.branch == nil || known && !d.chargesDiffer && !d.diverged {
		return m.Used
	}
	total := d.meters.used(c, d.facts.Now)
	if !known {
		for name, at := range d.erasedAt {
			counts := c.Budget == "" || slices.ContainsFunc(d.branch.Actions[name].Policy.Budgets,
				func(b policy.Budget) bool { return b.Name == c.Budget })
			d.inexact = d.inexact || counts && d.facts.Now.Sub(at) < window(c)
		}
		return total.branch
	}
	used := max(m.Used+total.branch-total.recorded, 0)
	if (used+c.Amount > c.Limit) != (m.Used+c.Amount > c.Limit) {
		d.follows = appendUnique(d.follows, cmp.Or(c.Budget, c.Meter))
	}
	return used
}

// indexKeys returns the names of the lists of intents that hold one of the fences, have the consequence, or undo or
// repeat the given intent. Empty arguments are skipped.
func indexKeys(consequence string, fences []string, undoes, repeats string) (lists []string) {
	for _, fence := range fences {
		lists = append(lists, "on "+fence)
	}
	for _, list := range [][2]string{{"of ", consequence}, {"undo ", undoes}, {"repeat ", repeats}} {
		if list[1] != "" {
			lists = append(lists, list[0]+list[1])
		}
	}
	return lists
}

// sameKeys reports whether the recorded decision looked up the same consequence and fences as the replayed one.
func (d *decision) sameKeys() bool {
	action := d.candidate.Action
	early := !d.reachedPolicy() && slices.ContainsFunc(d.event.Data.Reasons, func(code api.Code) bool {
		return code == api.InvalidArguments || code == api.OutsideGrant
	})
	return d.oldAction != nil && action != nil && d.oldAction.KeyDigest == action.KeyDigest &&
		d.oldAction.Effect == action.Effect && !early
}

// inputsStillHold reports whether the recorded inputs about other intents are also true in the branch.
func (d *decision) inputsStillHold(q kernel.FactQuery) bool {
	if d.branch == nil {
		return true
	}
	if !d.sameKeys() || !d.diverged {
		return d.sameKeys()
	}
	g := d.inputs
	named, lists := []string{q.Undoes, q.RepeatOf}, indexKeys(q.Consequence, q.Fences, q.Undoes, q.RepeatOf)
	for _, m := range append(slices.Concat(g.RivalsInDoubt, g.History), *cmp.Or(g.Earlier, &kernel.IntentRef{})) {
		named = append(named, m.ID)
	}
	if g.Earlier != nil {
		lists = append(lists, "undo "+g.Earlier.ID)
	}
	return !slices.ContainsFunc(lists, func(list string) bool { return get[string](d.db, "diverged "+list) != nil }) &&
		!slices.ContainsFunc(named, func(id string) bool { i := d.intent(id); return i != nil && i.diverged() })
}

// useIntent returns an intent as it is in the branch, or nil. If the intent has diverged, it is added to d.follows.
func (d *decision) useIntent(id string) *kernel.Intent {
	i := d.intent(id)
	if i == nil {
		return nil
	} else if i.diverged() {
		d.follows = appendUnique(d.follows, id)
	}
	return i.forKernel(d.facts.Now)
}

// latest returns the newest intent on a list that is not void in the branch, or nil.
func (d *decision) latest(list string) *kernel.Intent {
	for id := range d.db.newest(list) {
		if !d.intent(id).inBranch(d.facts.Now).State.Void() {
			return d.useIntent(id)
		}
	}
	return nil
}

// loadRelatedIntents loads the intents in the branch that the candidate duplicates, repeats, undoes or conflicts with.
func (d *decision) loadRelatedIntents(q kernel.FactQuery) error {
	f, was := &d.facts, d.inputs.Earlier
	f.Earlier, f.Rivals = nil, nil
	if earlier := d.latest("of " + q.Consequence); earlier != nil {
		f.Earlier = &kernel.Earlier{Intent: earlier, FollowUps: d.followUps(earlier)}
		if was != nil && was.ID == earlier.ID && !d.intent(was.ID).diverged() {
			earlier.Told = was.Told
		}
	}
	for _, list := range indexKeys("", q.Fences, "", "") {
		if id := get[string](d.db, "diverged "+list); id != nil && was != nil && f.Earlier != nil &&
			len(was.Later) > len(f.Earlier.Later) {
			d.useIntent(*id) // in the record, it came between the earlier intent and this candidate
		}
	}
	if was != nil {
		earlier := d.useIntent(was.ID)
		if earlier != nil && d.intent(was.ID).Erased && f.Earlier == nil {
			return errErased
		}
	}
	if q.RepeatOf != "" {
		f.Repeated, f.Successor = d.useIntent(q.RepeatOf), d.latest("repeat "+q.RepeatOf)
	}
	original := d.useIntent(q.Undoes)
	if original != nil {
		f.Original, f.Compensation = original.State, d.latest("undo "+q.Undoes)
	}
	for _, m := range d.inputs.RivalsInDoubt {
		i := d.useIntent(m.ID)
		if i != nil && d.intent(m.ID).Erased {
			f.Rivals = append(f.Rivals, kernel.Rival{ID: m.ID, State: i.State})
		}
	}
	wanted := func(fence string) bool { return slices.Contains(q.Fences, fence) }
	for _, id := range canon.Keys(d.inDoubt) {
		if i := d.inDoubt[id]; !i.diverged() && slices.ContainsFunc(i.Normal.Fences(), wanted) {
			f.Rivals = append(f.Rivals, kernel.Rival{ID: id, State: i.Recorded.State})
		}
	}
	return nil
}

// followUps returns the state of a reversible intent's undo in the branch, and of one later intent on its resources.
func (d *decision) followUps(i *kernel.Intent) (s kernel.FollowUps) {
	if action := d.branch.Actions[i.Terms.Action]; action == nil || action.Effect != contract.Reversible {
		return s
	}
	if undo := d.latest("undo " + i.ID); undo != nil {
		s.Undo = undo.State
	}
	sent := d.intent(i.ID).inBranch(d.facts.Now).GatedAt
	for _, resource := range i.Normal.Resources {
		newer, looked := true, 0
		for id := range d.db.newest("on " + resource) {
			other := d.intent(id).inBranch(d.facts.Now)
			// An approval may have delayed either intent. So once i has been sent, a finished intent counts as later by
			// the time it finished, not by its position in the list.
			newer = newer && id != i.ID
			doneLater := other.State.Done() && (newer && sent.IsZero() || !sent.IsZero() && other.Since.After(sent))
			if id != i.ID && (other.open() && newer || doneLater) {
				s.Later = append(s.Later, d.useIntent(id).State)
				return s
			}
			looked++
			if !newer && looked > kernel.MaxHistory {
				break
			}
		}
	}
	return s
}

// loadHistory loads the latest intents on the candidate's fences. The recorded inputs give only their ids and states,
// so their arguments come from their own decisions.
func (d *decision) loadHistory(q kernel.FactQuery) error {
	f := &d.facts
	for _, m := range d.inputs.History {
		past := d.intent(m.ID)
		if past == nil || past.Erased {
			return errErased
		}
		i := d.useIntent(m.ID)
		i.State = m.State
		f.History = append(f.History, i)
	}
	if d.branch == nil ||
		d.reachedPolicy() && d.inputsStillHold(q) && (d.oldAction.UsesHistory || d.oldAction.Policy.UsesHistory) {
		return nil
	}
	f.History, d.inexact = nil, d.inexact || len(d.erasedAt) > 0
	for _, fence := range q.Fences {
		taken := 0
		for id := range d.db.newest("on " + fence) {
			taken++
			if taken > kernel.MaxHistory {
				break
			} else if !slices.ContainsFunc(f.History, func(i *kernel.Intent) bool { return i.ID == id }) {
				f.History = append(f.History, d.useIntent(id))
			}
		}
	}
	slices.SortStableFunc(f.History, func(a, b *kernel.Intent) int { return b.CreatedAt.Compare(a.CreatedAt) })
	f.History = f.History[:min(len(f.History), kernel.MaxHistory)]
	return nil
}
