package policy

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// Cases is the cases section of a release: the allowed status transitions and the kinds of claim.
type Cases struct {
	// Next maps each status to those that may follow it. If it is nil, any transition is allowed.
	Next  map[string][]string
	Kinds map[string]ClaimKind
}

// ClaimKind gives the schema of one kind of claim, and the sources that may be promoted to such a claim.
type ClaimKind struct {
	Schema *schema.Schema
	// Reads lists the read actions whose data may be promoted. Agents has patterns for the agents whose output may be.
	Reads, Agents []string
	MaxAge        time.Duration
}

// defaultMaxAge is the default limit on the age of a read or an output when it is promoted.
const defaultMaxAge = 24 * time.Hour

// CompileCases compiles cases.statuses and cases.claims, either of which may be nil. It also checks that each status
// that an action requires is defined.
func CompileCases(statuses, claims *yamlfile.Node, actions map[string]*yamlfile.Node,
	contracts map[string]*contract.Contract) (c Cases) {
	if statuses != nil {
		c.Next = map[string][]string{}
		for _, status := range statuses.NotEmpty("give each status with those that may follow it").Fields() {
			c.Next[status.Key] = append([]string{}, status.Texts()...)
		}
		named := statuses.Fields()
		for _, action := range actions {
			named = append(named, action.Get("case").Get("status"))
		}
		for _, list := range named {
			for _, status := range list.OneOrMore() {
				status.Choice(canon.Keys(c.Next)...)
			}
		}
	}
	if claims == nil {
		return c
	}
	reads := slices.DeleteFunc(canon.Keys(contracts), func(name string) bool { return contracts[name].Effect != contract.Read })
	c.Kinds = map[string]ClaimKind{}
	for _, n := range claims.Fields() {
		n.AllowKeys("schema", "reads", "agents", "max_age")
		kind := ClaimKind{
			Schema: schema.Compile(n.Require("schema", "give the JSON Schema of its content")),
			Reads:  n.Get("reads").Texts(),
			Agents: n.Get("agents").Texts(),
			MaxAge: n.Get("max_age").PositiveDuration(defaultMaxAge),
		}
		for _, read := range n.Get("reads").OneOrMore() {
			if !slices.Contains(reads, read.Text()) {
				read.Errorf("there is no read %q; %s", read.Text(), yamlfile.Suggest(read.Text(), reads))
			}
		}
		c.Kinds[n.Key] = kind
	}
	return c
}
