package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// checkAmountDeclared refuses, under a grant with a max_amount, a change that the limit cannot be applied to.
func (g *Grant) checkAmountDeclared(action *release.Action, normal contract.Normalized) []api.Reason {
	if g.MaxAmount == nil || !action.MayMoveUndeclaredMoney(normal.Args) {
		return nil
	}
	return []api.Reason{reason(api.AmountOverCeiling,
		"the grant's ceiling is %s, and %s declares no amount to compare with it; the action needs an amount, or a grant without max_amount", g.MaxAmount, action.Name)}
}

// validateMaxAmount refuses a new grant that lists by name an action which its max_amount would always block.
func validateMaxAmount(rel *release.Release, g *Grant, listed []string) error {
	for _, name := range listed {
		if action := rel.Actions[name]; g.MaxAmount != nil && action != nil && action.MayMoveUndeclaredMoney(nil) {
			return Invalidf("max_amount cannot limit %s, which declares no amount; give the action an amount, or offer it in a grant without max_amount", name)
		}
	}
	return nil
}

func (g *Grant) checkMaxAmount(amount *money.Money) (why []api.Reason) {
	if g.MaxAmount == nil || amount == nil {
		return nil
	}
	ceiling, unreadable := money.New(string(g.MaxAmount.Value), g.MaxAmount.Currency)
	switch order, err := amount.Compare(ceiling); {
	case err != nil || unreadable != nil:
		why = append(why, reason(api.AmountOverCeiling, "the grant's ceiling is %s, and allows nothing in %s", g.MaxAmount, amount.Currency()))
	case order > 0:
		why = append(why, reason(api.AmountOverCeiling, "%s is over the grant's ceiling of %s", amount, ceiling))
	}
	return why
}
