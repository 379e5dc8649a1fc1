package kernel_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

const delegationRelease = `
version: 1
connectors: {out: {external: {}}}
actions:
  ab: &action
    effect: reversible
    input: {required: [to, n, amount], properties: {to: {type: string}, n: {type: integer}, amount: {format: money}}}
    resource: ${{ args.to }}
    amount: ${{ args.amount }}
    require: [{that: 'agent.id != "agent:b" || args.n != 3'}]
    execute: {connector: out, order: {}}
    readback: none
  aa: *action
  ba: *action
policy:
  - {name: some, actions: ["*"], when: 'agent.id != "agent:c" || args.n < 3', then: allow}
  - {name: ask, actions: [ba], when: 'agent.id == "agent:a"', then: approve}
budgets:
  - {name: each, actions: ["*"], per: agent.id, count: 1, window: 1h}
`

func parseDelegationRelease() *release.Release {
	options := release.Options{Kinds: []*connector.Kind{external.Kind}}
	return must(release.Parse("doorsill.yaml", []byte(delegationRelease), options))
}

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "") }

// rarely returns the zero value four times in five. With every term set, hardly any delegation would be valid.
func rarely[T any](t *rapid.T, values ...T) (v T) {
	if rapid.IntRange(0, 99).Draw(t, "")%5 == 4 {
		return oneOf(t, values...)
	}
	return v
}

func drawTerms(t *rapid.T) api.NewGrant {
	patterns := [][]string{{"*"}, {"a*"}, {"*a"}, {"*b*"}, {"a*a"}, {"ab"}, {"aa", "ba"}, {"**"}, {"a**b", "b*"}}
	pounds := func(value api.Decimal) *api.Money { return &api.Money{Currency: "GBP", Value: value} }
	return api.NewGrant{TTL: rarely(t, api.Duration(time.Minute), api.Duration(2*time.Hour)), Terms: api.Terms{
		Agent: oneOf(t, "agent:a", "agent:b", "agent:c"), Requestor: rarely(t, "person:clerk", "person:other"),
		Actions: rarely(t, patterns...), Resources: rarely(t, patterns...),
		Purposes: rarely(t, []string{"p"}, []string{"p", "q"}, []string{"*"}), Case: rarely(t, "c", "d"),
		Workloads: rarely(t, []string{"workload:w"}, []string{"workload:w", "workload:x"}),
		MaxAmount: rarely(t, pounds("5"), pounds("50"), &api.Money{Currency: "USD", Value: "50"}),
		Uses:      rarely(t, new(int64(1)), new(int64(9))), Depth: rarely(t, new(1), new(3)),
		Clearance: rarely(t, api.Classes()...),
		Constraints: rarely(t, []api.Constraint{{Arg: "n", Max: "2"}},
			[]api.Constraint{{Arg: "n", Min: "2", Max: "9"}},
			[]api.Constraint{{Actions: []string{"a*"}, Arg: "to", Match: []string{"*a"}}},
			[]api.Constraint{{Arg: "to", OneOf: []json.RawMessage{[]byte(`"ab"`)}}}),
	}}
}

func TestDelegationNeverWidensRootGrant(t *testing.T) {
	rel := parseDelegationRelease()
	start, permitted := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), 0
	// decide takes a chain that is ordered from the newest grant to the root.
	decide := func(chain []*kernel.Grant, p api.Proposal, now time.Time, spent map[string]int64) (api.Verdict, kernel.FactQuery) {
		c := kernel.Prepare(rel, chain[0], p)
		facts := kernel.Facts{
			Now: now, Grants: chain, MeterUsage: map[string]int64{}, Case: &api.Case{Version: 1, Data: []byte("{}")},
		}
		reading := &kernel.Reading{Complete: true}
		wants := c.FactQuery(reading)
		for _, g := range chain {
			facts.MeterUsage[g.ID] = spent[g.ID]
		}
		for _, charge := range wants.Charges {
			facts.MeterUsage[charge.Meter] = spent[charge.Meter]
		}
		return kernel.Decide(c, facts, reading, kernel.DecideParams{}).Decision.Decision, wants
	}
	rapid.Check(t, func(t *rapid.T) {
		asked := drawTerms(t)
		asked.Requestor, asked.TTL = "person:clerk", api.Duration(time.Hour)
		if asked.Actions == nil {
			asked.Actions = []string{"*"}
		}
		root := must(kernel.NewRootGrant(asked, start))
		chain := []*kernel.Grant{root}
		root.ID = "root"
		for n := range 8 {
			if child, err := kernel.NewChildGrant(chain[0], drawTerms(t), start); err == nil {
				child.ID, chain = fmt.Sprint(n), slices.Insert(chain, 0, child)
			}
		}
		for n, g := range chain {
			if len(chain)-1-n > *root.Depth || g.Requestor != root.Requestor || !root.HasClearance(g.Clearance) ||
				g.AllowsWorkload("workload:x") && !root.AllowsWorkload("workload:x") {
				t.Fatalf("%s is wider than %s", canon.Encode(g), canon.Encode(root))
			}
		}
		for range 30 {
			p := api.Proposal{Action: oneOf(t, "ab", "aa", "ba"), Purpose: oneOf(t, "p", "q"), Case: oneOf(t, "c", "d")}
			p.Args = canon.Bytes(canon.Object{
				"to": oneOf(t, "ab", "aa", "aba", "b*"), "n": oneOf(t, 2, 1, 3), "amount": oneOf(t, "5 GBP", "50 GBP", "5 USD"),
			})
			now, spent := start.Add(rarely(t, 90*time.Minute)), map[string]int64{"root": rarely(t, int64(1))}
			_, wants := decide(chain[len(chain)-1:], p, now, spent)
			for _, charge := range wants.Charges {
				spent[charge.Meter] = rarely(t, int64(1))
			}
			ofRoot, _ := decide(chain[len(chain)-1:], p, now, spent)
			for n := range len(chain) - 1 {
				got, _ := decide(chain[n:], p, now, spent)
				if got != api.Blocked && (ofRoot == api.Blocked || got == api.Admitted && ofRoot != api.Admitted) {
					t.Fatalf("%s is %s under %s, and %s under its root", canon.Encode(p), got, canon.Encode(chain[n:]), ofRoot)
				} else if got != api.Blocked {
					permitted++
				}
			}
		}
	})
	t.Logf("%d proposals were permitted to a child", permitted)
	if permitted < 100 {
		t.Error("too few proposals were permitted for the test to be meaningful")
	}
}
