// Package policy compiles a release's rules and budgets for each action that they apply to, and its sections on
// retention and cases. It does no I/O, and does not know what has been spent or approved: the kernel evaluates the
// rules against those facts. Start at [Compile].
package policy

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Policy is the rules and budgets of one action.
type Policy struct {
	Rules    []Rule
	Services []Service
	Budgets  []Budget
	// UsesHistory is true if a rule refers to earlier intents.
	UsesHistory bool
}

// CanAdmit reports whether any rule could let a proposal through.
func (p *Policy) CanAdmit() bool {
	return slices.ContainsFunc(p.Rules, func(rule Rule) bool {
		return !rule.Inherited && (rule.Then == Allow || rule.Then == Approve)
	})
}

func (p *Policy) add(rule Rule) {
	p.Rules = append(p.Rules, rule)
	p.UsesHistory = p.UsesHistory || rule.when.Uses("history")
}

// Compile returns the policy of each contract, and the rules for grants. It reports validation errors on the nodes.
func Compile(rules, budgets []*yamlfile.Node, contracts map[string]*contract.Contract,
	kinds contract.Kinds) (map[string]*Policy, GrantRules) {
	c := compiler{contracts, canon.Keys(contracts), map[string]*Policy{}, GrantRules{}, kinds}
	for name := range contracts {
		c.policies[name] = &Policy{}
	}
	compileNamed(rules, (*yamlfile.Node).Warnf, c.rule, "name", "actions", "grants", "ask", "when", "then", "message",
		"approvers")
	compileNamed(budgets, (*yamlfile.Node).Errorf, c.budget, "name", "actions", "per", "amount", "count", "window")
	c.inheritApproval()
	return c.policies, c.grantRules
}

type compiler struct {
	contracts  map[string]*contract.Contract
	names      []string
	policies   map[string]*Policy
	grantRules GrantRules
	kinds      contract.Kinds
}

// compileNamed compiles each entry of a list of rules or budgets, and reports repeated names with reportDuplicate. That
// is only a warning for a rule, whose name is just cited. It is an error for a budget, whose name identifies its
// meters.
func compileNamed(nodes []*yamlfile.Node, reportDuplicate func(*yamlfile.Node, string, ...any),
	compile func(n *yamlfile.Node, name string), fields ...string) {
	seen := map[string]*yamlfile.Node{}
	for _, n := range nodes {
		field := n.AllowKeys(fields...).RequireNonEmpty("name", "give it a name, which decisions and the record will cite")
		name := field.Literal()
		if first := seen[name]; first != nil {
			reportDuplicate(field, "%q is already used at %s:%d; choose another", name, first.File, first.Line)
		}
		seen[name] = field
		compile(n, name)
	}
}

// actions returns the contracts that n's actions field matches, each once. It reports a pattern that matches none.
func (c compiler) actions(n *yamlfile.Node) (matched []*contract.Contract) {
	patterns := n.RequireNonEmpty("actions", `list the actions that it applies to, or write "*"`)
	for _, pattern := range patterns.OneOrMore() {
		contract.CheckActionPattern(pattern, c.names)
	}
	texts := patterns.Texts()
	for _, name := range c.names {
		if glob.Any(texts, name) {
			matched = append(matched, c.contracts[name])
		}
	}
	return matched
}

// UsesPath reports whether the value at a dotted path can affect a rule or a budget.
func (p *Policy) UsesPath(path string) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.when.Reads(path) }) ||
		slices.ContainsFunc(p.Budgets, func(b Budget) bool { return b.per.Reads(path) })
}

// UsesRoles reports whether a rule reads the requestor's roles, or a service is sent them.
func (p *Policy) UsesRoles() bool {
	return len(p.Services) > 0 || slices.ContainsFunc(p.Rules, Rule.UsesRoles)
}
