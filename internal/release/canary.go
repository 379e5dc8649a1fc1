package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// CanaryConflicts returns the reasons why two releases cannot govern side by side, as they do during a canary. They
// must agree on which proposals are duplicates, which budgets are charged, which connectors use a worker, and which
// passkeys are valid.
func CanaryConflicts(a, b *Release) (reasons []string) {
	for _, name := range canon.Keys(a.Actions) {
		switch one, other := a.Actions[name], b.Actions[name]; {
		case other == nil:
		case (one.Effect == contract.Read) != (other.Effect == contract.Read):
			reasons = append(reasons, name+" is a read in only one of them")
		case one.Effect != contract.Read && one.KeyDigest != other.KeyDigest:
			reasons = append(reasons, name+" has a different input, canonical, consequence, resource or identity, "+
				"so a duplicate might not be detected")
		case !slices.Equal(one.meters(), other.meters()):
			reasons = append(reasons,
				name+" has different budgets or a different per, so each release would count only its own spending")
		}
	}
	if removed, added := a.changesNotIn(b), b.changesNotIn(a); removed != nil && added != nil {
		reasons = append(reasons, fmt.Sprintf("%s may be another name for %s, so a duplicate might not be detected",
			strings.Join(added, ", "), strings.Join(removed, ", ")))
	}
	for _, name := range canon.Keys(a.Connectors) {
		if other := b.Connectors[name]; other != nil && other.Leased != a.Connectors[name].Leased {
			reasons = append(reasons, "the connector "+name+" uses a worker in only one of them")
		}
	}
	if !same(a.parts["passkeys"], b.parts["passkeys"]) {
		reasons = append(reasons, "they list different passkeys")
	}
	return reasons
}

// changesNotIn returns the names of the changes that r has and other does not.
func (r *Release) changesNotIn(other *Release) (names []string) {
	for _, name := range canon.Keys(r.Actions) {
		if other.Actions[name] == nil && r.Actions[name].Effect != contract.Read {
			names = append(names, name)
		}
	}
	return names
}

// meters returns a key for each running total that the action is charged to. Limits do not affect the keys.
func (a *Action) meters() (all []string) {
	for _, budget := range a.Policy.Budgets {
		form, _ := a.Release.parts["budgets "+budget.Name].(canon.Object)
		all = append(all, canon.Text([]any{budget.Name, form["per"], form["amount"] != nil}))
	}
	return slices.Sorted(slices.Values(all))
}
