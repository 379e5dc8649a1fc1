package policy

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Whatever restricts an action also restricts the other actions of its consequence. Otherwise an
// agent could have a refused effect carried out by proposing it under another name.

// siblings lists the changes that share a consequence with one of the named actions, and are not named themselves.
func (c compiler) siblings(named []*contract.Contract) (found []*contract.Contract) {
	shared := map[string]bool{}
	for _, action := range named {
		if action.Effect != contract.Read {
			shared[action.Consequence()] = true
		}
	}
	for _, name := range c.names {
		action := c.contracts[name]
		if action.Effect != contract.Read && shared[action.Consequence()] && !slices.Contains(named, action) {
			found = append(found, action)
		}
	}
	return found
}

// tryExpr compiles an expression that was written for another action, and reports whether it is valid in this scope. It
// reports no errors on n.
func tryExpr(scope *expr.Scope, n *yamlfile.Node, want *expr.Type) (_ *expr.Expr, fits bool) {
	if !n.Exists() || n.Muted() {
		return nil, true
	}
	compiled := scope.Expr(yamlfile.FromValue(n.File, n.Value(), &yamlfile.Diagnostics{}), want)
	return compiled, compiled != nil
}

// inheritRule applies a restricting rule to a sibling. If the condition is not valid for the sibling, the rule applies
// to all its proposals.
func (c compiler) inheritRule(n *yamlfile.Node, rule Rule, sibling *contract.Contract) {
	when, fits := tryExpr(sibling.DecisionScope(), n.Get("when"), expr.Bool)
	if !fits {
		n.Get("when").Warnf("%s has the same consequence, but this condition is not valid for it, "+
			"so the rule applies to every proposal of it; use arguments and state that both have", sibling.Name)
	}
	rule.when, rule.Inherited = when, true
	c.policies[sibling.Name].add(rule)
}

// inheritBudget applies a budget to a sibling. If the budget cannot be computed for the sibling, the sibling is
// blocked.
func (c compiler) inheritBudget(n *yamlfile.Node, budget Budget, sibling *contract.Contract) {
	policy := c.policies[sibling.Name]
	per, fits := tryExpr(sibling.ProposalScope(), n.Get("per"), expr.Any)
	if !fits || len(budget.amounts) > 0 && !sibling.HasAmount() {
		n.Warnf("%s has the same consequence, but this budget cannot be computed for it, so it is blocked; "+
			"give it the amount and the arguments that the budget uses", sibling.Name)
		policy.add(Rule{Name: budget.Name, Then: Block, Message: "this budget cannot be computed for the action", Inherited: true})
		return
	}
	budget.per = per
	policy.Budgets = append(policy.Budgets, budget)
}

// inheritApproval applies approval: always to every action of its consequence.
func (c compiler) inheritApproval() {
	var always []*contract.Contract
	for _, action := range c.contracts {
		if action.AlwaysApprove {
			always = append(always, action)
		}
	}
	for _, sibling := range c.siblings(always) {
		sibling.AlwaysApprove = true
	}
}
