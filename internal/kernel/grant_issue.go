package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Limits on delegation.
const (
	maxDelegationDepth = 8
	// MaxGrantsPerRoot is the most active grants that may descend from one root.
	MaxGrantsPerRoot = 1000
	// maxTermsBytes is the most bytes in the JSON of a grant's terms, including inherited ones. Every request loads
	// them.
	maxTermsBytes = 128 << 10
)

// NormalizeTerms validates a grant's terms, and puts its max_amount and constraints in canonical form.
func NormalizeTerms(t *api.Terms) error {
	if err := validateTerms(*t); err != nil {
		return err
	}
	if t.MaxAmount != nil {
		limit, err := money.New(string(t.MaxAmount.Value), t.MaxAmount.Currency)
		if err != nil {
			return Invalidf("max_amount: %v", err)
		}
		t.MaxAmount = &api.Money{Currency: limit.Currency(), Value: api.Decimal(limit.Value())}
	}
	t.Constraints = slices.Clone(t.Constraints)
	for n := range t.Constraints {
		if err := normalizeConstraint(&t.Constraints[n]); err != nil {
			return Invalidf("the constraint on %.100s %v", t.Constraints[n].Arg, err)
		}
	}
	return nil
}

// validateTerms rejects values that would disable a limit. It cannot rely on a door's schema, because terms that come
// from a contract do not pass through one.
func validateTerms(t api.Terms) error {
	switch {
	case t.Depth != nil && (*t.Depth < 0 || *t.Depth > maxDelegationDepth):
		return Invalidf("depth must be from 0 to %d", maxDelegationDepth)
	case slices.ContainsFunc(t.Constraints, func(c api.Constraint) bool { return c.Actions != nil && len(c.Actions) == 0 }):
		return Invalidf("a constraint's actions are empty; list some, or leave them out to constrain all")
	}
	return validateClass("clearance", t.Clearance)
}

// NewRootGrant returns a grant without a parent. The caller must have normalised the terms, and passes the grant to
// [IssueGrant].
func NewRootGrant(asked api.NewGrant, now time.Time) (*Grant, error) {
	switch {
	case asked.Requestor == "":
		return nil, Invalidf("give the requestor, whom the agent acts for, as person:NAME")
	case len(asked.Actions) == 0:
		return nil, Invalidf(`give the actions that it offers, or ["*"]`)
	case asked.TTL <= 0:
		return nil, Invalidf("ttl must be longer than zero, as in 1h")
	}
	asked.Depth, asked.Clearance = cmp.Or(asked.Depth, new(maxDelegationDepth)), cmp.Or(asked.Clearance, api.Internal)
	return &Grant{Grant: api.Grant{Terms: asked.Terms, CreatedAt: now, ExpiresAt: now.Add(time.Duration(asked.TTL))}}, nil
}

// NewChildGrant returns a grant that is delegated from parent. It inherits the terms that are not given, and fails if
// any term is wider than the parent's. The caller must have normalised the terms, and passes the grant to [IssueGrant].
func NewChildGrant(parent *Grant, asked api.NewGrant, now time.Time) (*Grant, error) {
	if why := parent.CheckActive(now); why != nil {
		return nil, Unauthenticatedf("%s", why[0].Message)
	}
	if *parent.Depth <= 0 {
		return nil, Forbiddenf("this grant has the depth 0, so it cannot be delegated")
	}
	var wider []string
	refuse := func(widens bool, term string, limit any) {
		if widens {
			wider = append(wider, fmt.Sprintf("%s must be within %.300s", term, fmt.Sprint(limit)))
		}
	}
	list := func(term string, child, inherited []string, covers func([]string, string) bool) []string {
		if child == nil {
			return inherited
		}
		refuse(inherited != nil && !all(child, func(item string) bool { return covers(inherited, item) }), term, inherited)
		return child
	}
	p, t := parent.Terms, asked.Terms
	g := &Grant{Grant: api.Grant{Ancestors: parent.Chain(), CreatedAt: now, ExpiresAt: parent.ExpiresAt, Terms: api.Terms{
		Agent:       t.Agent,
		Requestor:   cmp.Or(t.Requestor, p.Requestor),
		Case:        cmp.Or(t.Case, p.Case),
		Clearance:   cmp.Or(t.Clearance, p.Clearance),
		MaxAmount:   cmp.Or(t.MaxAmount, p.MaxAmount),
		Uses:        cmp.Or(t.Uses, p.Uses),
		Depth:       cmp.Or(t.Depth, new(*p.Depth-1)),
		Constraints: slices.Concat(p.Constraints, t.Constraints),
	}}}
	// The child's patterns are matched as text against the parent's. A * in the text is matched only by a * in the
	// pattern, so a child pattern that matches cannot cover more than the parent's.
	g.Actions = list("actions", t.Actions, p.Actions, glob.Any)
	g.Resources = list("resources", t.Resources, p.Resources, glob.Any)
	g.Purposes = list("purposes", t.Purposes, p.Purposes, slices.Contains)
	g.Workloads = list("workloads", t.Workloads, p.Workloads, slices.Contains)
	if asked.TTL > 0 {
		g.ExpiresAt = now.Add(time.Duration(asked.TTL))
	}
	refuse(g.Requestor != p.Requestor, "requestor", p.Requestor)
	refuse(p.Case != "" && g.Case != p.Case, "case", p.Case)
	refuse(!parent.HasClearance(g.Clearance), "clearance", p.Clearance)
	refuse(*g.Depth >= *p.Depth, "depth", *p.Depth-1)
	refuse(g.ExpiresAt.After(parent.ExpiresAt), "ttl", api.Duration(parent.ExpiresAt.Sub(now).Truncate(time.Second)))
	if p.Uses != nil {
		refuse(*g.Uses > *p.Uses, "uses", *p.Uses)
	}
	if p.MaxAmount != nil {
		amount, _ := money.New(string(g.MaxAmount.Value), g.MaxAmount.Currency) // validated by NormalizeTerms
		refuse(parent.checkMaxAmount(&amount) != nil, "max_amount", p.MaxAmount)
	}
	for _, child := range t.Constraints {
		for _, inherited := range p.Constraints {
			refuse(widensConstraint(child, inherited), "the constraint on "+child.Arg, canon.Text(canon.Value(inherited)))
		}
	}
	if wider != nil {
		return nil, Forbiddenf("a delegated grant can only narrow: %s", strings.Join(wider[:min(len(wider), 10)], "; "))
	}
	return g, nil
}

// IssueGrant checks a new grant against a release's actions and grant rules, and returns the event that records it.
// Asked holds the terms as they were requested, without inherited ones.
func IssueGrant(rel *release.Release, kind string, g *Grant, asked api.Terms, facts Facts) (Event, error) {
	offers := Catalogue(rel, g)
	if err := validateAgainstRelease(rel, g, asked, offers); err != nil {
		return Event{}, err
	}
	if err := validateMaxAmount(rel, g, asked.Actions); err != nil {
		return Event{}, err
	}
	if err := checkGrantRules(rel, kind, g, offers, facts); err != nil {
		return Event{}, err
	}
	data := canon.Object{"by": g.Issuer, "requestor": g.Requestor, "agent": g.Agent, "kind": kind}
	if len(g.Ancestors) > 0 {
		data["parent"] = g.Ancestors[0].Grant
	}
	if g.FormerRequestor != "" {
		data["former_requestor"] = g.FormerRequestor
	}
	return Event{Type: evidence.GrantIssued, Subject: g.ID, Data: data, Content: canon.Object{"grant": g.Grant}}, nil
}

// checkGrantRules returns an error if one of the release's grant rules forbids the grant, or cannot be evaluated.
func checkGrantRules(rel *release.Release, kind string, g *Grant, offers []string, facts Facts) error {
	for _, rule := range rel.GrantRules[kind] {
		matches, err := rule.Matches(policy.GrantVars(kind, g.Grant, offers, facts.Roles[g.Requestor]))
		if err != nil {
			return Forbiddenf("rule %s could not be evaluated: %v", rule.Name, err)
		}
		if matches {
			return Forbiddenf("rule %s forbids this grant%s", rule.Name, messageSuffix(rule.Message))
		}
	}
	return nil
}

// validateAgainstRelease rejects terms that are too large, or that name an unknown action or argument. Its errors do
// not reveal to a delegating agent any action that the agent is not offered.
func validateAgainstRelease(rel *release.Release, g *Grant, asked api.Terms, offers []string) error {
	if size := len(canon.Encode(g.Terms)); size > maxTermsBytes {
		return Invalidf("its terms take %d KiB with those that it inherits, and the limit is %d", size>>10, maxTermsBytes>>10)
	}
	names, patterns := canon.Keys(rel.Actions), asked.Actions
	if g.Ancestors != nil {
		names = offers
	}
	for _, c := range asked.Constraints {
		patterns = slices.Concat(patterns, c.Actions)
		for _, name := range offers {
			if constraintApplies(c, name) && !rel.Actions[name].HasArgument(c.Arg) {
				return Invalidf("%s has no argument %.100q; correct it, or give the constraint its own actions", name, c.Arg)
			}
		}
	}
	for _, pattern := range patterns {
		matches := func(name string) bool { return glob.Match(pattern, name) }
		if !slices.ContainsFunc(names, matches) && pattern != "*" {
			if g.Ancestors == nil && slices.ContainsFunc(canon.Keys(rel.Drafts), matches) {
				return Invalidf("%.100q names only drafts; review the contract and remove its draft: true", pattern)
			}
			return Invalidf("there is no action %.100q; %s", pattern, yamlfile.Suggest(pattern, names))
		}
	}
	return nil
}

// validateMaxAmount rejects a new grant that lists, by name, an action that its max_amount would always block.
func validateMaxAmount(rel *release.Release, g *Grant, listed []string) error {
	for _, name := range listed {
		if action := rel.Actions[name]; g.MaxAmount != nil && action != nil && action.MayMoveUndeclaredMoney(nil) {
			return Invalidf(
				"max_amount cannot limit %s, which declares no amount; "+
					"give the action an amount, or offer it in a grant without max_amount", name)
		}
	}
	return nil
}
