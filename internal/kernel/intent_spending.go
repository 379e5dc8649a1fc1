package kernel

import (
	"time"

	"github.com/doorsill/doorsill/internal/release/policy"
)

// Spending is what an intent or a read currently counts against budgets and grants' uses.
type Spending struct {
	Charges []policy.Charge
	// At places the charges in a budget's window.
	At time.Time
	// Reserved is true while an intent is open. Its charges then count however old they are.
	Reserved bool
}

// Spending returns the intent's spending, which is zero if the intent is nil or closed without effect. The charges are
// dated from the gate even while they are reserved, so that closing the intent changes only Reserved.
func (i *Intent) Spending() Spending {
	switch {
	case i == nil || i.ChargedAt().IsZero():
		return Spending{}
	case !i.State.Open():
		return Spending{Charges: i.Charges, At: i.ChargedAt()}
	case len(i.Attempts) > 0:
		return Spending{Charges: i.Charges, At: i.lastAttempt().GatedAt, Reserved: true}
	}
	// A backward step of the clock moves Since. At must not move, because stored charges are found by their time.
	return Spending{Charges: i.Charges, At: i.Since.Add(i.Clock.Back), Reserved: true}
}
