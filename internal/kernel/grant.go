package kernel

import (
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// InProcess is the workload id of the server itself.
const InProcess = "workload:doorsill"

// Grant is the permission for one agent to act for one requestor. The store keeps its JSON.
type Grant struct {
	api.Grant
	// FormerRequestor is an id that the requestor had before. Intents under that id count as the requestor's own, so
	// retries of them are still recognised as duplicates.
	FormerRequestor string `json:"former_requestor,omitempty"`

	Clock GrantClock `json:"clock,omitzero"`
}

// Chain returns the grant followed by its ancestors, ending with the root.
func (g *Grant) Chain() []api.Holder {
	return append([]api.Holder{{Grant: g.ID, Agent: g.Agent}}, g.Ancestors...)
}

// RootID returns the id of the grant at the root of the delegation chain.
func (g *Grant) RootID() string { return g.Chain()[len(g.Ancestors)].Grant }

// DescendsFrom reports whether the grant has this id, or was delegated, directly or not, from a grant that has.
func (g *Grant) DescendsFrom(id string) bool {
	return slices.ContainsFunc(g.Chain(), func(h api.Holder) bool { return h.Grant == id })
}

// Offers reports whether the grant covers an action.
func (g *Grant) Offers(action string) bool { return glob.Any(g.Actions, action) }

// CheckActive returns a reason if the grant is revoked or expired, and otherwise nil.
func (g *Grant) CheckActive(now time.Time) []api.Reason {
	switch {
	case g == nil: // it was lost in a failover, after its token had been accepted
		return oneReason(api.GrantRevoked, "the grant does not exist")
	case !g.RevokedAt.IsZero():
		return oneReason(api.GrantRevoked, "the grant was revoked at %s", formatTime(g.RevokedAt))
	case isDue(now, g.ExpiresAt):
		return oneReason(api.GrantExpired, "the grant expired at %s", formatTime(g.ExpiresAt))
	}
	return nil
}

func checkGrantsActive(grants []*Grant, now time.Time) []api.Reason {
	for _, g := range grants {
		if why := g.CheckActive(now); why != nil {
			return why
		}
	}
	if len(grants) == 0 {
		return oneReason(api.GrantRevoked, "the grant does not exist")
	}
	return nil
}

// checkResources returns a reason for each resource that the grant does not cover.
func (g *Grant) checkResources(resources []string) (why []api.Reason) {
	if g.Resources == nil || slices.Contains(g.Resources, "*") {
		return nil
	}
	if len(resources) == 0 {
		return oneReason(api.OutsideGrant, "the grant is limited to certain resources, and this action names none")
	}
	for _, resource := range resources {
		if !glob.Any(g.Resources, resource) {
			why = append(why, reason(api.OutsideGrant, "the grant does not cover %s", resource))
		}
	}
	return why
}

// AllowsWorkload reports whether a workload may act under the grant.
func (g *Grant) AllowsWorkload(workload string) bool {
	return g.Workloads == nil || slices.Contains(g.Workloads, workload)
}

// checkLimits checks the grant's purposes and max_amount. [Prepare] checks its scope, and uses are charged like a
// budget.
func (g *Grant) checkLimits(o Origin, amount *money.Money) (why []api.Reason) {
	if !g.allowsPurpose(o.Purpose) {
		why = append(why, reason(api.OutsideGrant, "the grant is only for the purposes %q", g.Purposes))
	}
	return append(why, g.checkMaxAmount(amount)...)
}

// HasClearance reports whether the grant's agent may be shown claims of a class.
func (g *Grant) HasClearance(class string) bool { return clearanceCovers(g.Clearance, class) }

func (g *Grant) allowsPurpose(purpose string) bool {
	return g.Purposes == nil || slices.Contains(g.Purposes, purpose)
}

// checkCase returns a reason if the grant is limited to a different case.
func (g *Grant) checkCase(id string) []api.Reason {
	if g.Case != "" && g.Case != id {
		return oneReason(api.OutsideGrant, "the grant is only for the case %q", g.Case)
	}
	return nil
}

// UseCharge returns the charge for one use of the grant. Uses must not be nil.
func (g *Grant) UseCharge() policy.Charge {
	return policy.Charge{Meter: g.ID, Amount: 1, Limit: *g.Uses}
}

// checkAmountDeclared refuses a change that may move money without declaring an amount, if the grant has a max_amount.
// The limit could not be enforced.
func (g *Grant) checkAmountDeclared(action *release.Action, normal contract.Normalized) []api.Reason {
	if g.MaxAmount == nil || !action.MayMoveUndeclaredMoney(normal.Args) {
		return nil
	}
	return oneReason(api.AmountOverCeiling,
		"the grant's max_amount is %s, and %s declares no amount to compare with it; "+
			"the action needs an amount, or a grant without max_amount", g.MaxAmount, action.Name)
}

func (g *Grant) checkMaxAmount(amount *money.Money) []api.Reason {
	if g.MaxAmount == nil || amount == nil {
		return nil
	}
	limit, limitErr := money.New(string(g.MaxAmount.Value), g.MaxAmount.Currency)
	order, err := amount.Compare(limit)
	switch {
	case err != nil || limitErr != nil:
		return oneReason(api.AmountOverCeiling, "the grant's max_amount is %s, so it allows no amount in %s",
			g.MaxAmount, amount.Currency())
	case order > 0:
		return oneReason(api.AmountOverCeiling, "%s is over the grant's max_amount of %s", amount, limit)
	}
	return nil
}

// clearanceCovers reports whether a clearance covers a confidentiality class. It is false if either is unknown.
func clearanceCovers(clearance, class string) bool {
	rank := slices.Index(api.Classes(), class)
	return rank >= 0 && rank <= slices.Index(api.Classes(), clearance)
}

// validateClass returns an error unless the field is empty or names a confidentiality class.
func validateClass(field, class string) error {
	if class != "" && !slices.Contains(api.Classes(), class) {
		return Invalidf("%s is %.60q; write one of %s", field, class, strings.Join(api.Classes(), ", "))
	}
	return nil
}

// SPIFFE is the prefix of a principal's id if it authenticates with an SVID.
const SPIFFE = identity.SPIFFE

// ValidatePrincipal returns an error unless id is one of the prefixes in kinds followed by a valid name.
func ValidatePrincipal(field, id string, kinds ...string) error {
	for _, kind := range kinds {
		if name, ok := strings.CutPrefix(id, kind); ok && identity.IsValidName(name) {
			return nil
		}
	}
	return Invalidf("%s is %.60q; write %sNAME, in up to 200 ASCII characters without spaces",
		field, id, strings.Join(kinds, "NAME or "))
}

// ValidateRequestor returns an error unless id names a principal that an agent may act for.
func ValidateRequestor(id string) error {
	return ValidatePrincipal("requestor", id, "person:", "workload:", SPIFFE)
}
