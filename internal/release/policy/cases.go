package policy

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// Cases is what a release says of cases and claims.
type Cases struct {
	// Next has the statuses that may follow each. If it is nil, any may follow any.
	Next  map[string][]string
	Kinds map[string]ClaimKind
}

// ClaimKind says what the claims of one kind hold, and what may be promoted to one.
type ClaimKind struct {
	Schema *schema.Schema
	// Reads names the actions whose data may be, and Agents has patterns for those whose output may.
	Reads, Agents []string
	MaxAge        time.Duration
}

// DefaultMaxAge is how old a read or an output may be when it is promoted.
const DefaultMaxAge = 24 * time.Hour

// CompileCases reads the fields of cases, either of which may be nil, and holds each action's statuses against them.
func CompileCases(statuses, claims *yamlfile.Node, actions map[string]*yamlfile.Node, contracts map[string]*contract.Contract) (c Cases) {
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
			Reads:  n.Get("reads").Texts(), Agents: n.Get("agents").Texts(), MaxAge: n.Get("max_age").PositiveDuration(DefaultMaxAge),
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
