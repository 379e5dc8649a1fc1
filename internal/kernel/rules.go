package kernel

import (
	"errors"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// assessment is the checks that a decision and a gate share. Both run all of
// them, so what would refuse a proposal also stops an intent.
type assessment struct {
	action  *release.Action
	origin  Origin
	normal  contract.Normal
	facts   Facts
	reading *Reading
	held    []policy.Charge // what the intent already holds

	vars    expr.Vars // as the proposing agent has them
	reasons []api.Reason
	rules   []string // those that matched
	quorums []api.Quorum
	charges []policy.Charge
}

func (a *assessment) refuse(why ...api.Reason) { a.reasons = adding(a.reasons, why...) }

// adding appends the values that are not there yet.
func adding[T comparable](to []T, values ...T) []T {
	for _, v := range values {
		if !slices.Contains(to, v) {
			to = append(to, v)
		}
	}
	return to
}

func (a *assessment) run() {
	a.context()
	a.refuse(undeclared(a.action.Release, a.origin.Run.Versions)...)
	for _, g := range a.facts.Grants {
		a.refuse(g.limits(a.origin, a.normal.Amount)...)
		a.refuse(g.checkAmountDeclared(a.action, a.normal)...)
		if g.Uses != nil && !a.charge(g.Use()) {
			a.refuse(usedUp(g))
		}
	}
	a.refuse(a.discreet(a.reading.Reasons...)...)
	a.quorums = slices.Clone(a.reading.Quorums)
	each := a.origin.asEach(a.action.Contract, a.subject())
	a.vars = each[0]
	for _, vars := range each {
		if a.reading.Whole {
			a.refuse(a.discreet(reasons(api.PreconditionFailed, a.unmet(vars))...)...)
		}
		a.policy(vars)
		a.budgets(vars)
	}
	if a.action.AlwaysApprove && len(a.quorums) == 0 {
		a.quorums = []api.Quorum{policy.Always}
	}
}

func usedUp(g *Grant) api.Reason {
	return reason(api.GrantUsedUp, "the grant has no use left of its %d", *g.Uses)
}

func (a *assessment) subject() contract.Subject {
	s := a.origin.subject(a.normal.Args, a.reading.Facts)
	s.Roles, s.Now = a.facts.Roles[a.origin.Requestor], a.facts.Now
	s.Case, s.Claims = caseVar(a.origin, a.facts), claimsVar(a.origin, a.facts)
	s.History = historyVar(a.facts.History)
	return s
}

// policy applies every rule that matches, so the strictest wins. Without the
// state, a rule that errors may only be missing it, and the proposal is paused anyway.
func (a *assessment) policy(vars expr.Vars) {
	decided := false
	for _, rule := range a.action.Policy.Rules {
		matches, err := a.matches(rule, vars)
		decided = decided || !rule.Inherited && (matches || err != nil)
		if matches {
			a.rules = adding(a.rules, rule.Name)
		}
		switch {
		case err != nil && a.reading.Whole:
			a.refuse(a.discreet(reason(api.PolicyError, "rule %s could not be evaluated: %v", rule.Name, err))...)
		case !matches:
		case rule.Then == policy.Approve:
			a.quorums = adding(a.quorums, rule.Quorum)
		default:
			a.refuse(objection(rule.Name, rule.Then, rule.Message)...)
		}
	}
	if !decided {
		a.refuse(reason(api.PolicyBlocked, "no rule allows it"))
	}
}

// cite puts in an event's data the rules that matched, and the approvals that they ask for.
func (a *assessment) cite(data canon.Object) {
	if a == nil {
		return
	}
	if data["rules"] = a.rules; len(a.quorums) > 0 {
		data["quorums"] = a.quorums
	}
	if a.reading.Advice != nil {
		data["advice"] = a.reading.Advice
	}
}

func remark(text string) string {
	if text == "" {
		return ""
	}
	return ": " + text
}

func (a *assessment) budgets(vars expr.Vars) {
	for _, budget := range a.action.Policy.Budgets {
		switch charge, err := budget.Charge(vars, a.normal.Amount); {
		case errors.Is(err, policy.ErrCurrency):
			a.refuse(reason(api.BudgetExhausted, "budget %s: %v", budget.Name, err))
		case err != nil && a.reading.Whole:
			a.refuse(reason(api.PolicyError, "budget %s could not be evaluated: %v", budget.Name, err))
		case err == nil && !a.charge(charge):
			a.refuse(reason(api.BudgetExhausted, "budget %s has %s left of %s in %s, and this takes %s", budget.Name,
				charge.Show(max(a.left(charge), 0)), charge.Show(charge.Limit), api.Duration(budget.Window), charge.Show(charge.Amount)))
		}
	}
}

// charge takes from an allowance, and reports whether there was enough.
func (a *assessment) charge(c policy.Charge) bool {
	a.charges = adding(a.charges, policy.Charge{Meter: c.Meter, Amount: c.Amount})
	return c.Amount <= a.left(c)
}

func (a *assessment) left(c policy.Charge) int64 {
	used, known := a.facts.Used[c.Meter]
	if !known {
		return 0
	}
	for _, held := range a.held {
		if held.Meter == c.Meter {
			used -= held.Amount
		}
	}
	return c.Limit - used
}

// wants is the facts that an assessment needs. The meters depend on the state.
func wants(action *release.Action, origin Origin, normal contract.Normal, reading *Reading) Wants {
	w := Wants{Grant: origin.Grant, People: []string{origin.Requestor}, Fences: normal.Fences(), Case: origin.Case, Claims: len(origin.Claims) > 0}
	if action == nil || reading == nil {
		return w
	}
	w.History, w.Charges = action.UsesHistory || action.Policy.UsesHistory, origin.charges(action, normal, reading.Facts)
	return w
}

// charges is what a proposal takes from each of an action's budgets that can be evaluated.
func (o Origin) charges(action *release.Action, normal contract.Normal, facts canon.Object) (all []policy.Charge) {
	if len(action.Policy.Budgets) == 0 {
		return nil
	}
	each := o.asEach(action.Contract, o.subject(normal.Args, facts))
	for _, budget := range action.Policy.Budgets {
		for _, vars := range each {
			if charge, err := budget.Charge(vars, normal.Amount); err == nil {
				all = adding(all, charge)
			}
		}
	}
	return all
}
