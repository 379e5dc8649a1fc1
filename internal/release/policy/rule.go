package policy

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// The values of a rule's then.
const (
	Allow   = "allow"
	Approve = "approve"
	Pause   = "pause"
	Block   = "block"
)

// Rule is one rule, for one action.
type Rule struct {
	Name    string
	Then    string
	Message string
	Quorum  api.Quorum
	// Inherited is true if the rule names another action with the same consequence. Such a rule can restrict a
	// proposal, but never admits one.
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

// Condition returns the text of the rule's when, or "" if it has none.
func (r Rule) Condition() string {
	if r.when == nil {
		return ""
	}
	return r.when.String()
}

// defaultExpiry is the default for how long an intent waits for approval, and for how long an approval is valid.
const defaultExpiry = time.Hour

// AlwaysApprove is the quorum for an action with approval: always, unless a rule asks for more.
var AlwaysApprove = api.Quorum{Rule: "approval: always", Count: 1, Expires: api.Duration(defaultExpiry)}

func (c compiler) rule(n *yamlfile.Node, name string) {
	if n.Get("grants").Exists() {
		c.grantRule(n, name)
		return
	}
	rule := Rule{Name: name}
	approvers := n.Get("approvers").OmitEmpty().AllowKeys("role", "count", "expires", "self", "passkey")
	rule.Quorum = api.Quorum{
		Rule:    name,
		Role:    approvers.Get("role").NotEmpty("name a role, or remove this to let any person approve").Literal(),
		Count:   approvers.Get("count").Int(1, 100, 1),
		Expires: api.Duration(approvers.Get("expires").PositiveDuration(defaultExpiry)),
		Self:    approvers.Get("self").Bool(),
		Passkey: approvers.Get("passkey").Bool(),
	}
	if n.Get("ask").Exists() {
		c.service(n, Service{Name: name, Quorum: rule.Quorum})
		return
	}
	rule.Then = n.Require("then", "write allow, approve, pause or block").Choice(Allow, Approve, Pause, Block)
	rule.Message = n.Get("message").Literal()
	if approvers.Exists() && rule.Then != Approve && rule.Then != "" {
		approvers.Errorf("has no effect with then: %s; write then: approve, or remove this", rule.Then)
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

// UsesRoles reports whether the rule reads the requestor's roles.
func (r Rule) UsesRoles() bool { return r.when.Uses("requestor.roles") }
