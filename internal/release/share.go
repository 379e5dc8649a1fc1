package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// CanaryConflicts says why two releases cannot govern side by side: they would not agree on
// which proposals are the same, on what those are charged to, or on who carries and signs.
func CanaryConflicts(a, b *Release) (why []string) {
	for _, name := range canon.Keys(a.Actions) {
		switch one, other := a.Actions[name], b.Actions[name]; {
		case other == nil:
		case (one.Effect == contract.Read) != (other.Effect == contract.Read):
			why = append(why, name+" is a read in only one of them")
		case one.Effect != contract.Read && one.KeyDigest != other.KeyDigest:
			why = append(why, name+" has another input, canonical, consequence, resource or identity, so one consequence could be two intents")
		case !slices.Equal(one.meters(), other.meters()):
			why = append(why, name+" has other budgets, or another per, so each release would count only its own spending")
		}
	}
	if gone, come := a.changesBeyond(b), b.changesBeyond(a); gone != nil && come != nil {
		why = append(why, fmt.Sprintf("%s may be another name for %s, so one consequence could be two intents", strings.Join(come, ", "), strings.Join(gone, ", ")))
	}
	for _, name := range canon.Keys(a.Connectors) {
		if other := b.Connectors[name]; other != nil && other.Leased != a.Connectors[name].Leased {
			why = append(why, "a worker carries the connector "+name+" in only one of them")
		}
	}
	if !same(a.parts["passkeys"], b.parts["passkeys"]) {
		why = append(why, "they list other passkeys")
	}
	return why
}

// changesBeyond names the actions that change something, and that the other lacks.
func (r *Release) changesBeyond(other *Release) (names []string) {
	for _, name := range canon.Keys(r.Actions) {
		if other.Actions[name] == nil && r.Actions[name].Effect != contract.Read {
			names = append(names, name)
		}
	}
	return names
}

// meters stands for the running totals that the action is charged to, whatever their limits.
func (a *Action) meters() (all []string) {
	for _, budget := range a.Policy.Budgets {
		meant, _ := a.Release.parts["budgets "+budget.Name].(canon.Object)
		all = append(all, canon.Text([]any{budget.Name, meant["per"], meant["amount"] != nil}))
	}
	return slices.Sorted(slices.Values(all))
}
