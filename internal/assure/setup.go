package assure

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// DefaultGrant is the name of the grant that proposes, unless a step names another.
const DefaultGrant = "agent"

// setup is the state of the simulation before the first step. It is parsed from the `world` blocks of a file and of a
// scenario.
type setup struct {
	Now      time.Time
	Facts    canon.Object
	fixtures map[string][]*fixture
	// suppliesMeanings is true if a fixture supplies a state or a finding directly, regardless of the facts.
	suppliesMeanings bool
	// These map names to YAML nodes, so that a refusal in Sandbox.begin can be reported with its line.
	people, grants, cases map[string]*yamlfile.Node
}

func defaultSetup() *setup {
	return &setup{
		Now: time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC), Facts: canon.Object{},
		fixtures: map[string][]*fixture{},
		people:   map[string]*yamlfile.Node{}, cases: map[string]*yamlfile.Node{},
		grants: map[string]*yamlfile.Node{
			DefaultGrant: yamlfile.FromValue("world", canon.Object{}, new(yamlfile.Diagnostics)),
		},
	}
}

// with returns a copy of the setup with the `world` block n applied on top. The block's fixtures are tried first.
func (s setup) with(n *yamlfile.Node, r *release.Release) *setup {
	n.AllowKeys("now", "facts", "fixtures", "people", "grants", "cases")
	s.Now = readTime(n.Get("now"), s.Now)
	if facts := n.Get("facts"); facts.Fields() != nil {
		s.Facts = Merge(s.Facts, facts.Value()).(canon.Object)
	}
	s.fixtures = maps.Clone(s.fixtures)
	for _, field := range n.Get("fixtures").AllowKeys(canon.Keys(r.Connectors)...).Fields() {
		var own []*fixture
		for _, item := range field.Items() {
			if c := r.Connectors[field.Key]; c != nil {
				f := readFixture(item, c.Kind)
				own = append(own, f)
				s.suppliesMeanings = s.suppliesMeanings ||
					f.means != nil && (f.means.Finding != "" || len(f.means.State) > 0)
			}
		}
		s.fixtures[field.Key] = slices.Concat(own, s.fixtures[field.Key])
	}
	s.people = overlay(s.people, n.Get("people"), func(n *yamlfile.Node) { readPerson(n) })
	s.grants = overlay(s.grants, n.Get("grants"), func(n *yamlfile.Node) { readGrant(n) })
	s.cases = overlay(s.cases, n.Get("cases"), func(n *yamlfile.Node) {
		readCase(n, "claims")
		for _, claim := range n.Get("claims").Items() {
			readClaim(claim, s.Now)
		}
	})
	return &s
}

// overlay returns a copy of under with the fields of n added, and calls check on each of them.
func overlay(under map[string]*yamlfile.Node, n *yamlfile.Node, check func(*yamlfile.Node)) map[string]*yamlfile.Node {
	all := maps.Clone(under)
	for _, field := range n.Fields() {
		check(field)
		all[field.Key] = field
	}
	return all
}

// Merge returns the result of applying a JSON merge patch (RFC 7396) to target. It modifies neither argument.
func Merge(target, patch any) any {
	fields, is := patch.(canon.Object)
	if !is {
		return patch
	}
	merged := canon.Object{}
	if before, is := target.(canon.Object); is {
		maps.Copy(merged, before)
	}
	for key, value := range fields {
		merged[key] = Merge(merged[key], value)
		if value == nil {
			delete(merged, key)
		}
	}
	return merged
}

func readText(n *yamlfile.Node, otherwise string) string {
	if !n.Exists() {
		return otherwise
	}
	return n.Text()
}

func readTime(n *yamlfile.Node, otherwise time.Time) time.Time {
	if !n.Exists() {
		return otherwise
	}
	t, err := time.Parse(time.RFC3339, n.Text())
	if err != nil || t.Year() < 2000 || t.Year() > 2200 {
		n.Errorf("must be a time from 2000 to 2200 with its zone, as in 2030-01-07T09:00:00Z")
	}
	return t
}

func readPerson(n *yamlfile.Node) api.Person {
	return api.Person{ID: identity.Principal("person", n.Key), Roles: n.Texts()}
}

// readGrant parses a grant. The grant permits everything that n does not restrict.
func readGrant(n *yamlfile.Node) api.NewGrant {
	n.AllowKeys("requestor", "agent", "actions", "resources", "purposes", "case", "constraints", "max_amount", "uses",
		"clearance", "ttl")
	g := api.NewGrant{TTL: api.Duration(n.Get("ttl").PositiveDuration(24 * time.Hour)), Terms: api.Terms{
		Requestor: identity.Principal("person", readText(n.Get("requestor"), "requestor")),
		Agent:     identity.Principal("agent", readText(n.Get("agent"), "agent")),
		Actions:   n.Get("actions").Texts(), Resources: n.Get("resources").Texts(), Purposes: n.Get("purposes").Texts(),
		Case: n.Get("case").Text(), Clearance: n.Get("clearance").Choice(api.Classes()...),
	}}
	if g.Actions == nil {
		g.Actions = []string{"*"}
	}
	if uses := n.Get("uses"); uses.Exists() {
		g.Uses = new(int64(uses.Int(1, 1<<30, 0)))
	}
	if ceiling := n.Get("max_amount"); ceiling.Exists() {
		if amount, err := money.From(ceiling.Value()); err != nil {
			ceiling.Errorf("%v", err)
		} else {
			decode(ceiling, amount.Object(), &g.MaxAmount)
		}
	}
	for _, c := range n.Get("constraints").Items() {
		var constraint api.Constraint
		decode(c, c.AllowKeys("actions", "arg", "one_of", "match", "min", "max").Value(), &constraint)
		g.Constraints = append(g.Constraints, constraint)
	}
	return g
}

func decode(n *yamlfile.Node, value, into any) {
	if err := canon.Decode(canon.Bytes(value), into); err != nil {
		n.Errorf("%s", strings.TrimPrefix(err.Error(), "json: "))
	}
}

// readJSON returns the value of n as JSON, or nil if n is absent.
func readJSON(n *yamlfile.Node) []byte {
	if !n.Exists() {
		return nil
	}
	return canon.Bytes(n.Value())
}

func readCase(n *yamlfile.Node, more string) api.CaseUpdate {
	n.AllowKeys("status", "owner", "data", more)
	return api.CaseUpdate{
		Status: n.Require("status", "give the case's status").Text(),
		Owner:  identity.Principal("person", n.Get("owner").Text()), Data: readJSON(n.Get("data")),
	}
}

func readClaim(n *yamlfile.Node, now time.Time, more ...string) api.NewClaim {
	n.AllowKeys(append(more, "id", "kind", "about", "source", "content", "purposes", "confidentiality", "supersedes",
		"valid_from", "valid_until")...)
	return api.NewClaim{
		ID:   n.Require("id", "give the id by which proposals cite it").Text(),
		Kind: n.Require("kind", "give its kind").Text(), Source: readText(n.Get("source"), "scenario"),
		Content:  readJSON(n.Require("content", "give the claim's content")),
		Purposes: n.Require("purposes", "list what it may be used for").Texts(),
		About:    n.Get("about").Text(), Supersedes: n.Get("supersedes").Text(),
		Confidentiality: n.Get("confidentiality").Choice(api.Classes()...),
		ValidFrom:       readTime(n.Get("valid_from"), time.Time{}),
		ValidUntil:      readTime(n.Get("valid_until"), now.AddDate(1, 0, 0)),
	}
}
