package policy

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// The ways in which a grant can be created.
const (
	Root      = "root"
	Delegated = "delegated"
	Exchanged = "exchanged"
)

// GrantRules maps each way of creating a grant to the rules that may block it.
type GrantRules map[string][]Rule

var grantRuleVars = expr.Fields{
	"grant": expr.Object(expr.Fields{
		"kind": expr.String, "issuer": expr.String, "ancestors": expr.Int, "expires_at": expr.Time, "depth": expr.Int,
		"clearance": expr.String, "case": expr.String, "max_amount": expr.Money, "uses": expr.Int,
		"actions": expr.List(expr.String), "offers": expr.List(expr.String), "resources": expr.List(expr.String),
		"purposes": expr.List(expr.String), "workloads": expr.List(expr.String),
	}),
	"requestor": expr.Object(expr.Fields{"id": expr.String, "roles": expr.List(expr.String)}),
	"agent":     expr.Object(expr.Fields{"id": expr.String, "root": expr.String}),
	"now":       expr.Time,
}

// grantRule compiles a rule that has a grants field.
func (c compiler) grantRule(n *yamlfile.Node, name string) {
	for _, field := range n.PresentKeys("actions", "approvers", "ask") {
		n.Get(field).Errorf("does not apply to a rule for grants; remove it, or write a second rule")
	}
	then := n.Require("then", "write block; a grant is allowed unless a rule blocks it").Choice(Block)
	rule := Rule{Name: name, Then: then, Message: n.Get("message").Literal()}
	rule.when = expr.NewScope(grantRuleVars).Expr(n.Get("when"), expr.Bool)
	var kinds []string
	for _, kind := range n.Get("grants").NotEmpty(`list the kinds of grant, or write "*"`).Set() {
		kinds = append(kinds, kind.Choice(Root, Delegated, Exchanged, "*"))
	}
	for _, kind := range []string{Root, Delegated, Exchanged} {
		if slices.Contains(kinds, kind) || slices.Contains(kinds, "*") {
			c.grantRules[kind] = append(c.grantRules[kind], rule)
		}
	}
}

// GrantVars returns the variables for evaluating GrantRules on a new grant. offers lists the actions that the grant's
// patterns match.
func GrantVars(kind string, g api.Grant, offers, roles []string) expr.Vars {
	grant, root := canon.Value(g).(canon.Object), g.Agent
	if n := len(g.Ancestors); n > 0 {
		root = g.Ancestors[n-1].Agent
	}
	grant["kind"], grant["ancestors"], grant["offers"] = kind, canon.Int(int64(len(g.Ancestors))), offers
	return expr.Vars{
		"grant": grantRuleVars["grant"].Revive(grant), "now": g.CreatedAt,
		"requestor": canon.Object{"id": g.Requestor, "roles": roles}, "agent": canon.Object{"id": g.Agent, "root": root},
	}
}
