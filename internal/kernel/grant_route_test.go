package kernel_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// runRoutingCommand runs the transcript commands for runtimes and routes.
func (w *world) runRoutingCommand(verb, head, tail string) string {
	ctx, id := w.t.Context(), "agent:"+head
	switch verb {
	case "runtime":
		return formatRuntimeChange(w.authService().RegisterRuntime(ctx, admin, id, decodeFields(api.Registration{
			Capabilities: []string{"read"}, Clearance: api.Internal, Cost: "1",
		}, tail)))
	case "retire":
		return formatRuntimeChange(w.authService().RemoveRuntime(ctx, admin, id))
	case "clearance":
		return w.grant().Clearance
	}
	route, err := w.authService().Route(ctx, w.grant(), decodeFields(api.NewRoute{}, tail))
	if denial, ok := errors.AsType[*kernel.Denial](err); ok {
		return joinWords(formatDenial(err), codes(denial.Reasons))
	}
	w.tokens[head] = must(route, err).Grant.Token
	said := []string{route.Runtime.ID + " for " + route.Class}
	for _, p := range route.PassedOver {
		said = append(said, p.Runtime+" "+string(p.Code))
	}
	return strings.ReplaceAll(strings.Join(said, ", "), "agent:", "")
}

func formatRuntimeChange(change api.RuntimeChange, err error) string {
	if change.Revoked > 0 {
		return fmt.Sprint("revoked ", change.Revoked)
	}
	return formatDenial(err)
}

func TestRouteChoosesCheapestRuntimeAndOnlyNarrows(t *testing.T) {
	rel := parseDelegationRelease()
	facts, classes, routed := kernel.Facts{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}, api.Classes(), 0
	costs := []api.Decimal{"0", "0.1", "0.10000000000000000001", "9", "10"} // in order
	rapid.Check(t, func(t *rapid.T) {
		terms := drawTerms(t)
		terms.Requestor, terms.Actions = "person:clerk", []string{"*"}
		terms.TTL, terms.Clearance = api.Duration(time.Hour), oneOf(t, classes...)
		child := must(kernel.NewChildGrant(must(kernel.NewRootGrant(terms, facts.Now)), api.NewGrant{}, facts.Now))
		asked := api.NewRoute{
			Needs: api.Needs{Class: oneOf(t, classes...), Capabilities: []string{"x"}}, Exclude: rarely(t, []string{"agent:0"}),
		}
		var runtimes []*api.Runtime
		var best *api.Runtime
		for n := range 6 {
			r := &api.Runtime{ID: fmt.Sprint("agent:", n), Registration: api.Registration{
				Capabilities: oneOf(t, []string{"x"}, []string{"x", "y"}, []string{"y"}),
				Clearance:    oneOf(t, classes...), Cost: oneOf(t, costs...),
			}}
			fits := r.Capabilities[0] == "x" && !slices.Contains(asked.Exclude, r.ID) &&
				slices.Index(classes, r.Clearance) >= slices.Index(classes, asked.Needs.Class)
			runtimes = append(runtimes, r)
			if fits && (best == nil || slices.Index(costs, r.Cost) < slices.Index(costs, best.Cost)) {
				best = r
			}
		}
		g, route, err := kernel.Route(rel, child, asked, rapid.Permutation(runtimes).Draw(t, "order"), facts)
		if (err != nil) != (best == nil || !child.HasClearance(asked.Needs.Class)) {
			t.Fatalf("got %v, and the best is %v", err, best)
		} else if err != nil {
			return
		}
		want := *child
		want.Agent = best.ID
		want.Clearance = classes[min(slices.Index(classes, terms.Clearance), slices.Index(classes, best.Clearance))]
		routed++
		if string(canon.Encode(g)) != string(canon.Encode(want)) || len(route.PassedOver) != len(runtimes)-1 {
			t.Fatalf("got %s past %v, want %s", canon.Encode(g), route.PassedOver, canon.Encode(want))
		}
	})
	if routed < 20 {
		t.Errorf("%d routes are too few for the test to be meaningful", routed)
	}
}

func TestRuntimeRegistrationLimit(t *testing.T) {
	var all []*api.Runtime
	register := func(n int) string {
		r, _, err := kernel.RegisterRuntime(api.Runtime{
			ID: fmt.Sprint("agent:", n), Registration: api.Registration{Clearance: api.Public, Cost: "1"},
		}, all, admin.ID)
		if err == nil && n == len(all) {
			all = append(all, &r)
		}
		return formatDenial(err)
	}
	for n := range kernel.MaxRuntimes {
		register(n)
	}
	another := register(kernel.MaxRuntimes)
	again := register(0)
	if len(all) != kernel.MaxRuntimes || another != "conflict" || again != "" {
		t.Errorf("with %d, another is %q and a known one %q", len(all), another, again)
	}
}
