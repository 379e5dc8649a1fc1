package policy

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// The ways in which a grant comes to be.
const (
	Root      = "root"
	Delegated = "delegated"
	Exchanged = "exchanged"
)

// GrantRules has, for each of those, the rules that may forbid it.
type GrantRules map[string][]Rule

var mintingVars = expr.Fields{
	"grant": expr.Object(expr.Fields{
		"kind": expr.String, "issuer": expr.String, "ancestors": expr.Int, "expires_at": expr.Time, "depth": expr.Int, "clearance": expr.String,
		"actions": expr.List(expr.String), "resources": expr.List(expr.String), "purposes": expr.List(expr.String), "workloads": expr.List(expr.String),
		"case": expr.String, "max_amount": expr.Money, "uses": expr.Int,
		"offers": expr.List(expr.String),
	}),
	"requestor": expr.Object(expr.Fields{"id": expr.String, "roles": expr.List(expr.String)}),
	"agent":     expr.Object(expr.Fields{"id": expr.String, "root": expr.String}),
	"now":       expr.Time,
}

func (c compiler) mintingRule(n *yamlfile.Node, name string) {
	for _, field := range n.PresentKeys("actions", "approvers", "ask") {
		n.Get(field).Errorf("does not apply to a rule for grants; remove it, or write a second rule")
	}
	rule := Rule{Name: name, Then: n.Require("then", "write block; a grant that no rule blocks is minted").Choice(Block), Message: n.Get("message").Literal()}
	rule.when = expr.NewScope(mintingVars).Expr(n.Get("when"), expr.Bool)
	var kinds []string
	for _, kind := range n.Get("grants").NotEmpty(`list the kinds of grant, or write "*"`).Set() {
		kinds = append(kinds, kind.Choice(Root, Delegated, Exchanged, "*"))
	}
	for _, kind := range []string{Root, Delegated, Exchanged} {
		if slices.Contains(kinds, kind) || slices.Contains(kinds, "*") {
			c.minting[kind] = append(c.minting[kind], rule)
		}
	}
}

// GrantVars is a new grant as those rules see it. Offers is the actions that its patterns match.
func GrantVars(kind string, g api.Grant, offers, roles []string) expr.Vars {
	grant, root := canon.Value(g).(canon.Object), g.Agent
	if n := len(g.Ancestors); n > 0 {
		root = g.Ancestors[n-1].Agent
	}
	grant["kind"], grant["ancestors"], grant["offers"] = kind, canon.Int(int64(len(g.Ancestors))), offers
	return expr.Vars{
		"grant": mintingVars["grant"].Revive(grant), "now": g.CreatedAt,
		"requestor": canon.Object{"id": g.Requestor, "roles": roles}, "agent": canon.Object{"id": g.Agent, "root": root},
	}
}
