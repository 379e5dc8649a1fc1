package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// BudgetCharges is what the intent is charged to each budget of an action, with the limits.
func (i *Intent) BudgetCharges(action *release.Action) (all []policy.Charge) {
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

// SettleTime is when no attempt that is in doubt can arrive any more. Without settles_within, it is never known.
func (i *Intent) SettleTime() (at time.Time, known bool) {
	at = i.settlesAt(Attempt.inDoubt)
	return at, !at.Equal(never)
}
