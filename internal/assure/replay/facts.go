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

// The facts are the recorded decision's own grounds wherever those still hold. Only
// what a change has touched, or what that decision never asked, is worked out from the shelf.

// gather finds the facts that come before any reading.
func (d *decision) gather(w kernel.FactQuery) error {
	f := &d.facts
	if w.Run != nil {
		if err := d.gatherRun(w.Run); err != nil {
			return err
		}
	}
	d.grounds.RestoreFacts(d.candidate, f)
	if w.Consequence != "" && !d.stands(w) {
		if err := d.relate(w); err != nil {
			return err
		}
	}
	f.JoinCheck = d.grounds.RestoreJoinCheck(d.candidate, *f)
	if c := get[file](d.shelf, "case "+kernel.CaseSubject(w.Case)); w.Case != "" && c != nil {
		f.Case, d.caseErased = c.Case, c.Erased
		if w.Claims {
			f.Claims = d.claims(kernel.CaseSubject(w.Case))
		}
	}
	return nil
}

// gatherMore finds those that go with a reading.
func (d *decision) gatherMore(w kernel.FactQuery, reading *kernel.Reading) error {
	f, g := &d.facts, d.grounds
	if reading == nil {
		return nil
	} else if d.caseErased {
		return errErased
	}
	f.Roles, f.LastRead = g.Roles, g.RestoreLastRead(d.candidate, reading)
	if !d.assessed() {
		f.Roles = d.roles
	}
	for _, name := range canon.Keys(d.halts) {
		if w.Halts {
			f.Halts = append(f.Halts, d.halts[name])
		}
	}
	if w.StateHash != "" {
		f.Seen = get[kernel.RecordedState](d.shelf, "seen "+w.StateHash)
	}
	f.PreApprovals = slices.DeleteFunc(f.PreApprovals, func(a *kernel.PreApproval) bool { return get[string](d.shelf, "used "+a.ID) != nil })
	f.Used, d.charges = map[string]int64{}, w.Charges
	for _, grant := range f.Grants {
		if grant.Uses != nil {
			d.charges = append(slices.Clip(d.charges), grant.UseCharge())
		}
	}
	for _, c := range d.charges {
		f.Used[c.Meter] = d.used(c)
	}
	if w.History {
		return d.history(w)
	}
	return nil
}

// used is the recorded total, moved by what the branch has spent otherwise. A budget that the record lacks has only the branch's.
func (d *decision) used(c policy.Charge) int64 {
	m, known := d.grounds.Meters[c.Meter]
	known = known && d.under != nil && !slices.ContainsFunc(d.under.Policy.Budgets, func(b policy.Budget) bool { return b.Name == c.Budget && b.Window != c.Window })
	if d.branch == nil || known && !d.spentOtherwise && !d.parted {
		return m.Used
	}
	total := d.meters.used(c, d.facts.Now)
	if !known {
		for name, at := range d.erasedAt {
			counts := c.Budget == "" || slices.ContainsFunc(d.branch.Actions[name].Policy.Budgets, func(b policy.Budget) bool { return b.Name == c.Budget })
			d.inexact = d.inexact || counts && d.facts.Now.Sub(at) < window(c)
		}
		return total.branch
	}
	used := max(m.Used+total.branch-total.recorded, 0)
	if (used+c.Amount > c.Limit) != (m.Used+c.Amount > c.Limit) {
		d.follows = adding(d.follows, cmp.Or(c.Budget, c.Meter))
	}
	return used
}

// related names the lists of the intents that have a consequence, touch some fences, undo one intent, or repeat one.
func related(consequence string, fences []string, undoes, repeats string) (lists []string) {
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

// keyedAlike reports whether the recorded decision looked for the same consequence and fences.
func (d *decision) keyedAlike() bool {
	action := d.candidate.Action
	early := !d.assessed() && slices.ContainsFunc(d.event.Data.Reasons, func(code api.Code) bool { return code == api.InvalidArguments || code == api.OutsideGrant })
	return d.under != nil && action != nil && d.under.KeyDigest == action.KeyDigest && d.under.Effect == action.Effect && !early
}

// stands reports whether what the grounds say of other intents holds in the branch.
func (d *decision) stands(w kernel.FactQuery) bool {
	if d.branch == nil || !d.keyedAlike() || !d.parted {
		return d.branch == nil || d.keyedAlike()
	}
	g := d.grounds
	named, lists := []string{w.Undoes, w.RepeatOf}, related(w.Consequence, w.Fences, w.Undoes, w.RepeatOf)
	for _, m := range append(slices.Concat(g.RivalsInDoubt, g.History), *cmp.Or(g.Earlier, &kernel.IntentRef{})) {
		named = append(named, m.ID)
	}
	if g.Earlier != nil {
		lists = append(lists, "undo "+g.Earlier.ID)
	}
	return !slices.ContainsFunc(lists, func(list string) bool { return get[string](d.shelf, "parted "+list) != nil }) &&
		!slices.ContainsFunc(named, func(id string) bool { i := d.intent(id); return i != nil && i.apart() })
}

// seen is an intent as the branch has it, or nil. It notes one that has parted from the record.
func (d *decision) seen(id string) *kernel.Intent {
	i := d.intent(id)
	if i == nil {
		return nil
	} else if i.apart() {
		d.follows = adding(d.follows, id)
	}
	return i.seen(d.facts.Now)
}

// latest is the newest on a list that is not void, or nil.
func (d *decision) latest(list string) *kernel.Intent {
	for id := range d.shelf.newest(list) {
		if !d.intent(id).at(d.facts.Now).State.Void() {
			return d.seen(id)
		}
	}
	return nil
}

// relate finds the branch's intents that bear on the candidate.
func (d *decision) relate(w kernel.FactQuery) error {
	f, was := &d.facts, d.grounds.Earlier
	f.Earlier, f.Rivals = nil, nil
	if earlier := d.latest("of " + w.Consequence); earlier != nil {
		f.Earlier = (&kernel.Earlier{Intent: earlier, FollowUps: d.sequel(earlier)})
		if was != nil && was.ID == earlier.ID && !d.intent(was.ID).apart() {
			earlier.Told = was.Told
		}
	}
	for _, list := range related("", w.Fences, "", "") {
		if id := get[string](d.shelf, "parted "+list); id != nil && was != nil && f.Earlier != nil && len(was.Later) > len(f.Earlier.Later) {
			d.seen(*id) // it came between them in the record
		}
	}
	if was != nil && d.seen(was.ID) != nil && d.intent(was.ID).Erased && f.Earlier == nil {
		return errErased
	}
	if w.RepeatOf != "" {
		f.Repeated, f.Successor = d.seen(w.RepeatOf), d.latest("repeat "+w.RepeatOf)
	}
	if original := d.seen(w.Undoes); original != nil {
		f.Original, f.Compensation = original.State, d.latest("undo "+w.Undoes)
	}
	for _, m := range d.grounds.RivalsInDoubt {
		if i := d.seen(m.ID); i != nil && d.intent(m.ID).Erased {
			f.Rivals = append(f.Rivals, kernel.Rival{ID: m.ID, State: i.State})
		}
	}
	for _, id := range canon.Keys(d.doubted) {
		if i := d.doubted[id]; !i.apart() && slices.ContainsFunc(i.Normal.Fences(), func(fence string) bool { return slices.Contains(w.Fences, fence) }) {
			f.Rivals = append(f.Rivals, kernel.Rival{ID: id, State: i.Recorded.State})
		}
	}
	return nil
}

// sequel is what came after an intent in the branch.
func (d *decision) sequel(i *kernel.Intent) (s kernel.FollowUps) {
	if action := d.branch.Actions[i.Terms.Action]; action == nil || action.Effect != contract.Reversible {
		return s
	}
	if undo := d.latest("undo " + i.ID); undo != nil {
		s.Undo = undo.State
	}
	sent := d.intent(i.ID).at(d.facts.Now).GatedAt
	for _, resource := range i.Normal.Resources {
		newer, looked := true, 0
		for id := range d.shelf.newest("on " + resource) {
			other := d.intent(id).at(d.facts.Now)
			// Once it has been sent, what has finished is ordered by time, since an approval may have held either up.
			newer = newer && id != i.ID
			if id != i.ID && (other.open() && newer || other.State.Done() && (newer && sent.IsZero() || !sent.IsZero() && other.Since.After(sent))) {
				s.Later = append(s.Later, d.seen(id).State)
				return s
			} else if looked++; !newer && looked > kernel.MaxHistory {
				break
			}
		}
	}
	return s
}

// history finds the latest intents on the candidate's fences. Their arguments are in their own stories.
func (d *decision) history(w kernel.FactQuery) error {
	f := &d.facts
	for _, m := range d.grounds.History {
		past := d.intent(m.ID)
		if past == nil || past.Erased {
			return errErased
		}
		f.History = append(f.History, d.seen(m.ID))
		f.History[len(f.History)-1].State = m.State
	}
	if d.branch == nil || d.assessed() && d.stands(w) && (d.under.UsesHistory || d.under.Policy.UsesHistory) {
		return nil
	}
	f.History, d.inexact = nil, d.inexact || len(d.erasedAt) > 0
	for _, fence := range w.Fences {
		taken := 0
		for id := range d.shelf.newest("on " + fence) {
			taken++
			if taken > kernel.MaxHistory {
				break
			} else if !slices.ContainsFunc(f.History, func(i *kernel.Intent) bool { return i.ID == id }) {
				f.History = append(f.History, d.seen(id))
			}
		}
	}
	slices.SortStableFunc(f.History, func(a, b *kernel.Intent) int { return b.CreatedAt.Compare(a.CreatedAt) })
	f.History = f.History[:min(len(f.History), kernel.MaxHistory)]
	return nil
}
