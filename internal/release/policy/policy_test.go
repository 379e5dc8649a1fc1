package policy_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

const actions = `
actions:
  pay.out: &action
    effect: reversible
    input: {properties: {sum: {format: money}, to: {type: string}}}
    amount: ${{ args.sum }}
    execute: {connector: worker, order: 1}
    readback: none
  pay.in: *action
  other: *action
`

// compile returns each action's policy, and a function that returns the variables for a proposal of 50 GBP.
func compile(t testing.TB, text string) (map[string]*policy.Policy, func(requestor string) expr.Vars) {
	t.Helper()
	var faults yamlfile.Diagnostics
	root, contracts := yamlfile.Parse("f", []byte(actions+text), &faults), map[string]*contract.Contract{}
	for _, n := range root.Get("actions").Fields() {
		contracts[n.Key] = contract.Compile(n, contract.Kinds{"worker": external.Kind})
	}
	policies, _ := policy.Compile(root.Get("policy").Items(), root.Get("budgets").Items(), contracts, nil)
	if faults != nil {
		t.Fatal(faults)
	}
	return policies, func(requestor string) expr.Vars {
		return contracts["other"].Vars(contract.Subject{Args: canon.Object{"sum": "50 GBP", "to": "ann"}, Requestor: requestor, Roles: []string{"clerk"}})
	}
}

func TestRulesApplyToMatchingActions(t *testing.T) {
	policies, vars := compile(t, `
policy:
  - {name: all, actions: ["*", other], then: approve}
  - {name: large, actions: pay.*, when: 'args.sum > money("50 GBP")', then: block}
  - {name: euros, actions: pay.in, when: 'args.sum > money("1 EUR")', then: block}
  - {name: first, actions: other, when: 'size(history) == 0 && "clerk" in requestor.roles', then: allow}
`)
	for name, want := range map[string]string{"pay.out": "all:true large:false", "pay.in": "all:true large:false euros:error", "other": "all:true first:true"} {
		var got []string
		for _, rule := range policies[name].Rules {
			matches, err := rule.Matches(vars("person:a"))
			got = append(got, fmt.Sprint(rule.Name, ":", matches))
			if err != nil {
				got[len(got)-1] = rule.Name + ":error"
			}
		}
		if strings.Join(got, " ") != want || policies[name].UsesHistory != (name == "other") {
			t.Errorf("%s has %v, want %s; UsesHistory is %v", name, got, want, policies[name].UsesHistory)
		}
	}
	if got := policies["other"].Rules[0].Quorum; got != (api.Quorum{Rule: "all", Count: 1, Expires: api.Duration(time.Hour)}) {
		t.Errorf("the default quorum is %+v", got)
	}
}

func TestBudgetHasMeterPerHolderAndCurrency(t *testing.T) {
	policies, vars := compile(t, `
budgets:
  - {name: spend, actions: pay.*, per: requestor.id, amount: [100 GBP, 7 JPY], window: 1d}
  - {name: calls, actions: other, count: 3, window: 1m}
`)
	charge := func(action, requestor, sum string) (policy.Charge, error) {
		amount, _ := money.From(sum)
		return policies[action].Budgets[0].Charge(vars(requestor), &amount)
	}
	first, err := charge("pay.out", "a", "50 GBP")
	if err != nil || first != (policy.Charge{Meter: first.Meter, Amount: 5000, Limit: 10000, Window: 24 * time.Hour, Currency: "GBP", Budget: "spend", Holder: "a"}) {
		t.Errorf("%+v, %v", first, err)
	}
	for asked, shares := range map[[3]string]bool{{"pay.in", "a", "1 GBP"}: true, {"pay.out", "b", "1 GBP"}: false, {"pay.out", "a", "1 JPY"}: false} {
		if got, err := charge(asked[0], asked[1], asked[2]); err != nil || (got.Meter == first.Meter) != shares {
			t.Errorf("%v: %+v, %v", asked, got, err)
		}
	}
	if _, err := charge("pay.out", "a", "1 EUR"); !errors.Is(err, policy.ErrCurrency) {
		t.Errorf("in a currency that it does not name: %v", err)
	}
	if got, err := charge("other", "a", "1 EUR"); err != nil || got.Amount != 1 || got.Format(got.Limit) != "3" {
		t.Errorf("a count: %+v, %v", got, err)
	}
}

func BenchmarkHundredRules(b *testing.B) {
	conditions := []string{
		`args.sum > money("%d GBP")`, `args.to == "n%d" && requestor.id != ""`,
		`args.to.matches("^n%d$")`, `args.to in ["a", "n%d"]`,
	}
	var text strings.Builder
	for i := range 100 {
		fmt.Fprintf(&text, "  - {name: r%d, actions: other, then: block, when: '"+conditions[i%len(conditions)]+"'}\n", i, i)
	}
	policies, proposal := compile(b, "policy:\n"+text.String())
	for b.Loop() {
		vars := proposal("person:a")
		for _, rule := range policies["other"].Rules {
			if _, err := rule.Matches(vars); err != nil {
				b.Fatal(err)
			}
		}
	}
}
