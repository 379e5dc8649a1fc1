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

// Budget caps a count, or an amount in each currency that it names, over a sliding window.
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
		Window:  n.Require("window", "say how long a charge counts, as in 24h").PositiveDuration(0),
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
			item.Errorf("%v", cmp.Or(err, errors.New("names its currency a second time; keep one")))
			continue
		}
		item.SetCanonical(amount.String())
		budget.amounts[amount.Currency()] = amount.Minor()
	}
	actions := c.actions(n)
	for _, action := range actions {
		if len(amounts) > 0 && !action.HasAmount() {
			n.Get("amount").Errorf("%s has no amount to measure; give it one, or use count", action.Name)
		}
		budget.per = action.ProposalScope().Expr(n.Get("per"), expr.Any)
		policy := c.policies[action.Name]
		policy.Budgets = append(policy.Budgets, budget)
	}
	for _, sibling := range c.siblings(actions) {
		c.inheritBudget(n, budget, sibling)
	}
}

// Allowance is the budget's limit in a currency, which is empty for a count, on one meter.
func (b Budget) Allowance(meter, currency string) Charge {
	return Charge{Meter: meter, Limit: cmp.Or(b.amounts[currency], b.count), Window: b.Window, Currency: currency, Budget: b.Name}
}

// Charge is what one proposal takes from one allowance.
type Charge struct {
	// Meter names the running total.
	Meter  string `json:"meter"`
	Amount int64  `json:"amount"`
	Limit  int64  `json:"-"`
	// Window is how long the charge counts after the gate; zero is for good.
	Window time.Duration `json:"-"`
	// Currency is that of Amount and Limit, which are in minor units; empty for a count.
	Currency string `json:"-"`
	// Budget names the budget, and Holder is what its per came to.
	Budget string `json:"-"`
	Holder string `json:"-"`
}

// Format writes a quantity of the charge's unit.
func (c Charge) Format(quantity int64) string {
	if amount, err := money.FromMinor(quantity, c.Currency); err == nil {
		return amount.String()
	}
	return fmt.Sprint(quantity)
}

// ErrCurrency says that a budget has no allowance in an amount's currency.
var ErrCurrency = errors.New("it has no allowance in")

// Charge is what a proposal of this amount takes from the budget.
func (b Budget) Charge(vars expr.Vars, amount *money.Money) (Charge, error) {
	charge := Charge{Amount: 1, Limit: b.count, Window: b.Window, Budget: b.Name}
	if len(b.amounts) > 0 {
		limit, named := b.amounts[amount.Currency()]
		if !named {
			return charge, fmt.Errorf("%w %s", ErrCurrency, amount.Currency())
		}
		charge.Amount, charge.Limit, charge.Currency = amount.Minor(), limit, amount.Currency()
	}
	return b.held(charge, vars)
}

// Meters gives one for each currency, or the one for a count, if they are the same whatever is proposed.
func (b Budget) Meters(vars expr.Vars) (all []Charge) {
	if b.per.Uses("args") || b.per.Uses("state") {
		return nil
	}
	currencies := canon.Keys(b.amounts)
	if len(currencies) == 0 {
		currencies = []string{""}
	}
	for _, currency := range currencies {
		charge, err := b.held(b.Allowance("", currency), vars)
		if err != nil {
			return nil
		}
		all = append(all, charge)
	}
	return all
}

// held puts a charge on the meter of its holder.
func (b Budget) held(charge Charge, vars expr.Vars) (_ Charge, err error) {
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
