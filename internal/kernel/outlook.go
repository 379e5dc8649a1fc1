package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/policy"
	"github.com/doorsill/doorsill/internal/release"
)

// Allowances is what the intent is charged to each budget of an action, with the limits.
func (i *Intent) Allowances(action *release.Action) (all []policy.Charge) {
	if action == nil || i.IsErased() {
		return nil
	}
	for _, charge := range i.Origin.charges(action, i.Normal, i.Binding.Seen.Facts) {
		if slices.ContainsFunc(i.Charges, func(held policy.Charge) bool { return held.Meter == charge.Meter }) {
			all = append(all, charge)
		}
	}
	return all
}

// Moved says what has become of all that a waiting intent rests on, for which the gate would stop it. It reads the
// state again, and decides nothing. The action is the current release's, or nil; the facts have its grant, case and claims.
func (i *Intent) Moved(action *release.Action, facts Facts, call contract.Caller) (changes []string, read bool) {
	a := &assessment{action: action, origin: i.Origin, facts: facts, reasons: lapsed(facts.Grants, facts.Now)}
	if !i.Under(action) {
		return []string{contractChanged(i).Message}, true
	}
	a.context()
	state, err := action.ReadState(i.Vars(action.Contract, facts.Now), call)
	if read = err == nil && len(state.Assumed) == 0; read && !i.Binding.Loose {
		changes = action.Changes(i.Binding.Seen.Facts, state.Facts)
	}
	for _, r := range a.reasons {
		changes = append(changes, r.Message)
	}
	return changes, read
}

// Settles is when no attempt that is in doubt can arrive any more. Without settles_within, it is never known.
func (i *Intent) Settles() (at time.Time, known bool) {
	at = i.settlesAt(Attempt.inDoubt)
	return at, !at.Equal(never)
}
