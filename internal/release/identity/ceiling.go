package identity

import (
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/contract"
)

var decimalPattern = regexp.MustCompile(`^-?\d{1,40}(\.\d{1,40})?$`)

// readCeiling reads identity.exchange: the terms of a grant, except its requestor and agent.
func readCeiling(n *yamlfile.Node, contracts map[string]*contract.Contract) *api.NewGrant {
	n.AllowKeys("actions", "ttl", "resources", "purposes", "case", "workloads", "constraints", "max_amount", "uses",
		"depth", "clearance")
	g := &api.NewGrant{TTL: api.Duration(n.Require("ttl", "say how long a grant may last, as in 1h").PositiveDuration(0))}
	g.Actions = readActionPatterns(n.Require("actions", `list the actions that a grant may offer, or write "*"`), contracts)
	g.Resources = readNames(n.Get("resources"), acceptAny)
	g.Purposes = readNames(n.Get("purposes"), acceptAny)
	g.Workloads = readNames(n.Get("workloads"), acceptAny)
	for _, workload := range n.Get("workloads").OneOrMore() {
		if id := workload.Text(); !IsValidName(id) || !strings.HasPrefix(id, "workload:") && !strings.HasPrefix(id, SPIFFE) {
			workload.Errorf("write workload:NAME or spiffe://NAME")
		}
	}
	g.Case = n.Get("case").NotEmpty("name a case, or remove it").Literal()
	g.Clearance = n.Get("clearance").Choice(api.Classes()...)
	if uses := n.Get("uses").Int(1, 1<<31-1, 0); uses > 0 {
		g.Uses = new(int64(uses))
	}
	g.Depth = new(n.Get("depth").Int(0, 8, 8))
	if limit := n.Get("max_amount"); limit.Exists() {
		amount, err := money.From(limit.Value())
		if err != nil {
			limit.Errorf("%v", err)
		} else {
			g.MaxAmount = &api.Money{Currency: amount.Currency(), Value: api.Decimal(amount.Value())}
			limit.SetCanonical(amount.String())
		}
		for _, name := range g.Actions {
			if action := contracts[name]; action != nil && action.MayMoveUndeclaredMoney(nil) {
				limit.Warnf("blocks every proposal of %s, which declares no amount; "+
					"give that action an amount, or limit amounts with a rule instead", name)
			}
		}
	}
	for _, c := range n.Get("constraints").OmitEmpty().Items() {
		g.Constraints = append(g.Constraints, readConstraint(c, g.Actions, contracts))
	}
	return g
}

func readActionPatterns(n *yamlfile.Node, contracts map[string]*contract.Contract) []string {
	for _, item := range n.OneOrMore() {
		if item.Text() != "*" {
			contract.CheckActionPattern(item, canon.Keys(contracts))
		}
	}
	return readNames(n, acceptAny)
}

func readConstraint(n *yamlfile.Node, offered []string, contracts map[string]*contract.Contract) api.Constraint {
	n.AllowKeys("actions", "arg", "one_of", "match", "min", "max")
	arg := n.Require("arg", "name the argument that it limits")
	c := api.Constraint{Arg: arg.Literal(), Actions: readActionPatterns(n.Get("actions"), contracts)}
	c.Match = readNames(n.Get("match"), acceptAny)
	for name, action := range contracts {
		if glob.Any(offered, name) && (c.Actions == nil || glob.Any(c.Actions, name)) && !action.HasArgument(c.Arg) {
			arg.Errorf("%s has no argument %q; correct it, or give the constraint its own actions", name, c.Arg)
		}
	}
	for _, one := range n.Get("one_of").NotEmpty("list the values that it may have").Set() {
		c.OneOf = append(c.OneOf, canon.Bytes(one.Value()))
		if one.Scalar() == nil {
			one.Errorf("must be text, a number, true or false")
		}
	}
	c.Min, c.Max = readBound(n.Get("min")), readBound(n.Get("max"))
	if c.OneOf == nil && c.Match == nil && c.Min == "" && c.Max == "" {
		n.Errorf("needs one_of, match, min or max")
	}
	return c
}

func readBound(n *yamlfile.Node) api.Decimal {
	if !n.Exists() {
		return ""
	}
	text := canon.Text(n.Scalar())
	if !decimalPattern.MatchString(text) {
		n.Errorf("must be a plain number; to limit money, use max_amount")
	}
	n.SetCanonical(text)
	return api.Decimal(text)
}
