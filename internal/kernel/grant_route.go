package kernel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// RouteTerms validates a routing request, and returns the terms of the child grant. They are limited to the needed case
// and purpose, and name the parent's agent until [Route] chooses a runtime.
func RouteTerms(parent *Grant, asked api.NewRoute) (api.NewGrant, error) {
	needs, terms := asked.Needs, asked.Grant
	err := cmp.Or(validateCapabilities(needs.Capabilities), validateClass("needs.class", needs.Class))
	for _, id := range asked.Exclude {
		err = cmp.Or(err, ValidatePrincipal("a runtime to exclude", id, "agent:", SPIFFE))
	}
	if terms.Purposes == nil && needs.Purpose != "" {
		terms.Purposes = []string{needs.Purpose}
	}
	terms.Case = cmp.Or(terms.Case, needs.Case)
	switch {
	case err != nil:
	case terms.Agent != "":
		err = Invalidf("leave out grant.agent, which routing chooses; to choose it yourself, delegate")
	case needs.Case == "" && needs.Class == "":
		err = Invalidf("say what the runtime will see: give needs.class, or needs.case")
	case needs.Case == "" && needs.Purpose != "":
		err = Invalidf("needs.purpose is the purpose of work on a case; give needs.case too")
	case needs.Case != "" &&
		(terms.Case != needs.Case || terms.Purposes != nil && !slices.Contains(terms.Purposes, needs.Purpose)):
		err = Invalidf("grant.case and grant.purposes must allow needs.case and needs.purpose, or be left out")
	}
	terms.Agent = parent.Agent
	return terms, err
}

// Route chooses the cheapest suitable runtime, breaking ties by id. It takes a grant from [NewChildGrant], and returns
// a copy with the runtime as its agent. The only other possible change is a lower clearance, so routing cannot widen a
// grant. The facts must have the needed case, its claims and the requestor's roles.
func Route(
	rel *release.Release, child *Grant, asked api.NewRoute, runtimes []*api.Runtime, facts Facts,
) (*Grant, api.Route, error) {
	class, err := neededClass(child, asked.Needs, facts)
	if err != nil {
		return nil, api.Route{}, err
	}
	var chosen *Grant
	route, offers := api.Route{Class: class}, Catalogue(rel, child)
	for _, r := range slices.SortedFunc(slices.Values(runtimes), byCost) {
		g, why := child.CapClearance(r), checkRuntime(r, asked, class)
		g.Agent = r.ID
		if why.Code == "" && chosen != nil {
			why = reason(api.Outranked, "it costs %s, and %s comes first at %s", r.Cost, chosen.Agent, route.Runtime.Cost)
		} else if why.Code == "" {
			if err := checkGrantRules(rel, policy.Delegated, g, offers, facts); err != nil {
				why = reason(api.PolicyBlocked, "%v", err)
			}
		}
		if why.Code == "" {
			chosen, route.Runtime, route.Clearance = g, *r, g.Clearance
		} else {
			route.PassedOver = append(route.PassedOver, api.PassedOver{Runtime: r.ID, Reason: why})
		}
	}
	if chosen == nil {
		return nil, api.Route{}, noRuntimeError(route.PassedOver)
	}
	return chosen, route, nil
}

// neededClass returns the highest confidentiality class that the runtime will see. It ignores claims above the child's
// clearance, which are withheld from any runtime.
func neededClass(child *Grant, needs api.Needs, facts Facts) (string, error) {
	class := cmp.Or(needs.Class, api.Public)
	if !child.HasClearance(class) {
		return "", Forbiddenf(
			"the work needs %s data, and the new grant can be cleared only for %s; routing cannot widen that",
			class, child.Clearance)
	}
	if needs.Case == "" {
		return class, nil
	}
	for _, c := range facts.Claims {
		if checkClaimUsable(c, needs.Purpose, facts.Now) == nil && child.HasClearance(c.Confidentiality) &&
			!clearanceCovers(class, c.Confidentiality) {
			class = c.Confidentiality
		}
	}
	return class, AuthorizeCaseAccess(child, needs.Case, needs.Purpose, facts)
}

func byCost(a, b *api.Runtime) int {
	switch { // costs are normalised, so equal costs are equal strings
	case a.Cost == b.Cost:
		return strings.Compare(a.ID, b.ID)
	case atMost(a.Cost, b.Cost):
		return -1
	}
	return 1
}

// checkRuntime returns the first reason why a runtime is unsuitable, or the zero reason.
func checkRuntime(r *api.Runtime, asked api.NewRoute, class string) api.Reason {
	missing := difference(asked.Needs.Capabilities, r.Capabilities)
	switch {
	case slices.Contains(asked.Exclude, r.ID):
		return reason(api.Excluded, "the request excludes it")
	case len(missing) > 0:
		return reason(api.CapabilityMissing, "it lacks %.300s", strings.Join(missing, ", "))
	case !clearanceCovers(r.Clearance, class):
		return reason(api.NotCleared, "it is cleared for %s, and the work needs %s", r.Clearance, class)
	}
	return api.Reason{}
}

func noRuntimeError(passed []api.PassedOver) error {
	const quoted = 10
	if passed == nil {
		return Conflictf("no runtime is registered; an admin registers one with doorsill runtimes add")
	}
	denial, messages := &Denial{Kind: Conflict}, []string{}
	for _, p := range passed {
		why := reason(p.Code, "%s: %s", p.Runtime, p.Message)
		denial.Reasons = append(denial.Reasons, why)
		messages = append(messages, why.Message)
	}
	if len(messages) > quoted {
		messages = append(messages[:quoted], fmt.Sprintf("and %d more", len(passed)-quoted))
	}
	denial.Message = "no runtime fits; " + strings.Join(messages, "; ")
	return denial
}

// RouteEvent returns the event that records why a runtime was chosen for a new grant.
func RouteEvent(g *Grant, needs api.Needs, route api.Route) Event {
	passed := canon.Object{}
	for _, p := range route.PassedOver {
		passed[p.Runtime] = p.Code
	}
	return Event{Type: evidence.RouteChosen, Subject: g.ID, Data: canon.Object{
		"by": g.Issuer, "runtime": g.Agent, "cost": string(route.Runtime.Cost),
		"capabilities": append([]string{}, needs.Capabilities...), "class": route.Class, "clearance": g.Clearance,
		"passed_over": passed,
	}}
}

// MaxRuntimes is the most runtimes that may be registered. Every route loads them all, and records why each was passed
// over.
const MaxRuntimes = 200

var costPattern = regexp.MustCompile(`^(0|[1-9]\d{0,19})(\.\d{1,20})?$`)

// RegisterRuntime validates a new or replacement runtime. It returns the runtime in canonical form, and the event that
// records it.
func RegisterRuntime(r api.Runtime, registered []*api.Runtime, by string) (api.Runtime, Event, error) {
	err := cmp.Or(ValidatePrincipal("id", r.ID, "agent:", SPIFFE), validateCapabilities(r.Capabilities))
	known := slices.ContainsFunc(registered, func(other *api.Runtime) bool { return other.ID == r.ID })
	switch {
	case err != nil:
	case !slices.Contains(api.Classes(), r.Clearance):
		err = Invalidf("clearance is %.60q; write one of %s", r.Clearance, strings.Join(api.Classes(), ", "))
	case !costPattern.MatchString(string(r.Cost)):
		err = Invalidf(
			"cost is %.60q; write a plain number from 0, such as 2.5, with up to 20 digits on each side of the point", r.Cost)
	case !known && len(registered) >= MaxRuntimes:
		err = Conflictf("%d runtimes may be registered; remove one first", MaxRuntimes)
	}
	if err != nil {
		return api.Runtime{}, Event{}, err
	}
	cost, _ := canon.Reduce(canon.Number(r.Cost)) // validated by costPattern
	r.Cost, r.Capabilities = api.Decimal(cost), canon.Distinct(r.Capabilities)
	return r, Event{
		Type: evidence.RuntimeRegistered, Subject: r.ID,
		Data:    canon.Object{"by": by, "capabilities": r.Capabilities, "clearance": r.Clearance, "cost": string(r.Cost)},
		Content: canon.Object{"format": r.Format, "address": r.Address},
	}, nil
}

func validateCapabilities(names []string) error {
	for _, name := range names {
		if !identity.IsValidName(name) {
			return Invalidf("the capability %.60q must be up to 200 ASCII characters without spaces", name)
		}
	}
	return nil
}

// ExceedsClearance reports whether the grant is cleared for more than a runtime may see.
func (g *Grant) ExceedsClearance(r *api.Runtime) bool {
	return !clearanceCovers(r.Clearance, g.Clearance)
}

// CapClearance returns a copy of the grant whose clearance is no higher than the runtime's. R is nil if the grant's
// agent is not a registered runtime.
func (g *Grant) CapClearance(r *api.Runtime) *Grant {
	capped := *g
	if r != nil && g.ExceedsClearance(r) {
		capped.Clearance = r.Clearance
	}
	return &capped
}
