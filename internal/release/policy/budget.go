package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Budget limits the number of proposals, or their total amount in each listed currency, over a sliding window.
type Budget struct {
	Name    string
	Window  time.Duration
	per     *expr.Expr
	count   int64
	amounts map[string]int64
}

func (c compiler) budget(n *yamlfile.Node, name string) {
	budget := Budget{
		Name:    name,
		Window:  n.Require("window", "give the period that the limit applies to, as in 24h").PositiveDuration(0),
		count:   int64(n.Get("count").Int(0, math.MaxInt32, 0)),
		amounts: map[string]int64{},
	}
	amounts := n.Get("amount").Set()
	if (len(amounts) > 0) == n.Get("count").Exists() {
		n.Errorf("must have either amount, as in 20000 GBP, or count, but not both")
	}
	for _, item := range amounts {
		amount, err := money.From(item.Value())
		if _, twice := budget.amounts[amount.Currency()]; err != nil || twice {
			item.Errorf("%v", cmp.Or(err, errors.New("repeats a currency; give one amount for each")))
			continue
		}
		item.SetCanonical(amount.String())
		budget.amounts[amount.Currency()] = amount.Minor()
	}
	actions := c.actions(n)
	for _, action := range actions {
		if len(amounts) > 0 && !action.HasAmount() {
			n.Get("amount").Errorf("%s declares no amount; add amount to that action, or use count here", action.Name)
		}
		budget.per = action.ProposalScope().Expr(n.Get("per"), expr.Any)
		policy := c.policies[action.Name]
		policy.Budgets = append(policy.Budgets, budget)
	}
	for _, sibling := range c.siblings(actions) {
		c.inheritBudget(n, budget, sibling)
	}
}

// Allowance returns an empty charge that has the budget's limit for one meter. The currency is "" for a count.
func (b Budget) Allowance(meter, currency string) Charge {
	return Charge{Meter: meter, Limit: cmp.Or(b.amounts[currency], b.count), Window: b.Window, Currency: currency, Budget: b.Name}
}

// Charge is what one proposal adds to one running total, together with that total's limit.
type Charge struct {
	// Meter identifies the running total. There is one for each budget, holder and currency.
	Meter  string `json:"meter"`
	Amount int64  `json:"amount"`
	Limit  int64  `json:"-"`
	// Window is how long the charge counts after the gate. Zero means forever.
	Window time.Duration `json:"-"`
	// Currency is the currency of Amount and Limit, which are in minor units. It is empty for a count.
	Currency string `json:"-"`
	// Budget is the budget's name, and Holder is the value of its per expression.
	Budget string `json:"-"`
	Holder string `json:"-"`
}

// Format formats a quantity as money in the charge's currency, or as a count.
func (c Charge) Format(quantity int64) string {
	if amount, err := money.FromMinor(quantity, c.Currency); err == nil {
		return amount.String()
	}
	return fmt.Sprint(quantity)
}

// ErrCurrency means that a budget has no limit in the currency of an amount.
var ErrCurrency = errors.New("it has no allowance in")

// Charge computes the charge for a proposal. The amount may be nil only if the budget is a count.
func (b Budget) Charge(vars expr.Vars, amount *money.Money) (Charge, error) {
	charge := Charge{Amount: 1, Limit: b.count, Window: b.Window, Budget: b.Name}
	if len(b.amounts) > 0 {
		limit, named := b.amounts[amount.Currency()]
		if !named {
			return charge, fmt.Errorf("%w %s", ErrCurrency, amount.Currency())
		}
		charge.Amount, charge.Limit, charge.Currency = amount.Minor(), limit, amount.Currency()
	}
	return b.withMeter(charge, vars)
}

// Meters returns an empty charge for each of the budget's currencies, or one for a count. It returns nil if the meters
// depend on a proposal's arguments or state, or cannot be computed.
func (b Budget) Meters(vars expr.Vars) (all []Charge) {
	if b.per.Uses("args") || b.per.Uses("state") {
		return nil
	}
	currencies := canon.Keys(b.amounts)
	if len(currencies) == 0 {
		currencies = []string{""}
	}
	for _, currency := range currencies {
		charge, err := b.withMeter(b.Allowance("", currency), vars)
		if err != nil {
			return nil
		}
		all = append(all, charge)
	}
	return all
}

// withMeter evaluates per, and sets the charge's Holder and Meter.
func (b Budget) withMeter(charge Charge, vars expr.Vars) (_ Charge, err error) {
	var holder any
	if b.per != nil {
		if holder, _, err = b.per.Eval(vars); err != nil {
			return charge, err
		}
		charge.Holder = canon.Text(holder)
	}
	charge.Meter = canon.Digest("meter", []any{b.Name, holder, charge.Currency})
	return charge, nil
}
