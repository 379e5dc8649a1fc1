// Package policy owns a release's rules and budgets, compiled against each
// action that they name. It is pure, and does not know what has been spent or
// approved.
package policy

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// What a rule may say.
const (
	Allow   = "allow"
	Approve = "approve"
	Pause   = "pause"
	Block   = "block"
)

// Policy is the rules and budgets of one action.
type Policy struct {
	Rules    []Rule
	Services []Service
	Budgets  []Budget
	// UsesHistory says that a rule looks at earlier intents.
	UsesHistory bool
}

// CanAdmit reports whether any rule could let a proposal through.
func (p *Policy) CanAdmit() bool {
	return slices.ContainsFunc(p.Rules, func(rule Rule) bool { return !rule.Inherited && (rule.Then == Allow || rule.Then == Approve) })
}

func (p *Policy) add(rule Rule) {
	p.Rules = append(p.Rules, rule)
	p.UsesHistory = p.UsesHistory || rule.when.Uses("history")
}

// Rule is one rule, for one action.
type Rule struct {
	Name    string
	Then    string
	Message string
	Quorum  api.Quorum
	// Inherited says that it names another action of the same consequence. It then restricts, and admits nothing.
	Inherited bool
	when      *expr.Expr
}

// Matches reports whether the rule applies.
func (r Rule) Matches(vars expr.Vars) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	return r.when.Test(vars)
}

// Condition is its when as it is written, or empty.
func (r Rule) Condition() string {
	if r.when == nil {
		return ""
	}
	return r.when.String()
}

// DefaultExpiry is how long an approval is waited for, and how long it lasts.
const DefaultExpiry = time.Hour

// AlwaysApprove is what approval: always asks for where no rule asks for more.
var AlwaysApprove = api.Quorum{Rule: "approval: always", Count: 1, Expires: api.Duration(DefaultExpiry)}

// Compile gives each contract its rules and budgets, and the rules for grants. It reports faults at their nodes.
func Compile(rules, budgets []*yamlfile.Node, contracts map[string]*contract.Contract, kinds contract.Kinds) (map[string]*Policy, GrantRules) {
	c := compiler{contracts, canon.Keys(contracts), map[string]*Policy{}, GrantRules{}, kinds}
	for name := range contracts {
		c.policies[name] = &Policy{}
	}
	named(rules, (*yamlfile.Node).Warnf, c.rule, "name", "actions", "grants", "ask", "when", "then", "message", "approvers")
	named(budgets, (*yamlfile.Node).Errorf, c.budget, "name", "actions", "per", "amount", "count", "window")
	c.inheritApproval()
	return c.policies, c.minting
}

type compiler struct {
	contracts map[string]*contract.Contract
	names     []string
	policies  map[string]*Policy
	minting   GrantRules
	kinds     contract.Kinds
}

// named has twice report a name that is used again. A rule's is only cited, and a budget's names its meters.
func named(nodes []*yamlfile.Node, twice func(*yamlfile.Node, string, ...any), compile func(n *yamlfile.Node, name string), fields ...string) {
	seen := map[string]*yamlfile.Node{}
	for _, n := range nodes {
		field := n.AllowKeys(fields...).RequireNonEmpty("name", "give it a name, for reasons and records to cite")
		name := field.Literal()
		if first := seen[name]; first != nil {
			twice(field, "%q is already used at %s:%d; choose another", name, first.File, first.Line)
		}
		seen[name] = field
		compile(n, name)
	}
}

// actions lists the contracts that n names, each once.
func (c compiler) actions(n *yamlfile.Node) (matched []*contract.Contract) {
	patterns := n.RequireNonEmpty("actions", `list the actions that it governs, or write "*"`)
	for _, pattern := range patterns.OneOrMore() {
		if text := pattern.Text(); !slices.ContainsFunc(c.names, func(name string) bool { return glob.Match(text, name) }) {
			pattern.Errorf("there is no action %q; %s", text, yamlfile.Suggest(text, c.names))
		}
	}
	texts := patterns.Texts()
	for _, name := range c.names {
		if glob.Any(texts, name) {
			matched = append(matched, c.contracts[name])
		}
	}
	return matched
}

func (c compiler) rule(n *yamlfile.Node, name string) {
	if n.Get("grants").Exists() {
		c.mintingRule(n, name)
		return
	}
	rule := Rule{Name: name}
	approvers := n.Get("approvers").OmitEmpty().AllowKeys("role", "count", "expires", "self", "passkey")
	rule.Quorum = api.Quorum{
		Rule:    name,
		Role:    approvers.Get("role").NotEmpty("name a role, or remove this to let any person approve").Literal(),
		Count:   approvers.Get("count").Int(1, 100, 1),
		Expires: api.Duration(approvers.Get("expires").PositiveDuration(DefaultExpiry)),
		Self:    approvers.Get("self").Bool(),
		Passkey: approvers.Get("passkey").Bool(),
	}
	if n.Get("ask").Exists() {
		c.service(n, Service{Name: name, Quorum: rule.Quorum})
		return
	}
	rule.Then, rule.Message = n.Require("then", "write allow, approve, pause or block").Choice(Allow, Approve, Pause, Block), n.Get("message").Literal()
	if approvers.Exists() && rule.Then != Approve && rule.Then != "" {
		approvers.Errorf("nobody is asked under then: %s; write then: approve, or remove this", rule.Then)
	}
	actions := c.actions(n)
	for _, action := range actions {
		if rule.Then == Approve && action.Effect == contract.Read {
			n.Get("then").Errorf("%s is a read, which cannot wait for approval; leave it out of this rule", action.Name)
		}
		rule.when = action.DecisionScope().Expr(n.Get("when"), expr.Bool)
		c.policies[action.Name].add(rule)
	}
	if rule.Then == Allow {
		return
	}
	for _, sibling := range c.siblings(actions) {
		c.inheritRule(n, rule, sibling)
	}
}
