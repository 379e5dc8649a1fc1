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

// InProcess is the workload that sends from inside the server.
const InProcess = "workload:doorsill"

// Grant is what one agent may do for one requestor. Its JSON is what the store keeps.
type Grant struct {
	api.Grant
	// FormerRequestor is an id that its requestor had before. Intents under that id count as its own, so they still hold back their retries.
	FormerRequestor string `json:"former_requestor,omitempty"`

	Clock GrantClock `json:"clock,omitzero"`
}

// Chain is the grant, then its ancestors up to the root.
func (g *Grant) Chain() []api.Holder {
	return append([]api.Holder{{Grant: g.ID, Agent: g.Agent}}, g.Ancestors...)
}

// RootID is the id of the grant at the top of its chain.
func (g *Grant) RootID() string { return g.Chain()[len(g.Ancestors)].Grant }

// DescendsFrom reports whether it is the grant with this id, or descends from that.
func (g *Grant) DescendsFrom(id string) bool {
	return slices.ContainsFunc(g.Chain(), func(h api.Holder) bool { return h.Grant == id })
}

// Offers reports whether the grant covers an action.
func (g *Grant) Offers(action string) bool { return glob.Any(g.Actions, action) }

// CheckActive says why the grant is no longer good, if it is not.
func (g *Grant) CheckActive(now time.Time) []api.Reason {
	switch {
	case !g.RevokedAt.IsZero():
		return []api.Reason{reason(api.GrantRevoked, "the grant was revoked at %s", formatTime(g.RevokedAt))}
	case isDue(now, g.ExpiresAt):
		return []api.Reason{reason(api.GrantExpired, "the grant expired at %s", formatTime(g.ExpiresAt))}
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
		return []api.Reason{reason(api.GrantRevoked, "the grant is not on record")}
	}
	return nil
}

// checkResources says which resources the grant does not cover.
func (g *Grant) checkResources(resources []string) (why []api.Reason) {
	if g.Resources == nil || slices.Contains(g.Resources, "*") {
		return nil
	}
	if len(resources) == 0 {
		return []api.Reason{reason(api.OutsideGrant, "the grant is limited to certain resources, and this action names none")}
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

// checkLimits checks the grant's terms other than its scope and its uses.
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

// checkCase says that a case is not the grant's.
func (g *Grant) checkCase(id string) []api.Reason {
	if g.Case != "" && g.Case != id {
		return []api.Reason{reason(api.OutsideGrant, "the grant is only for the case %q", g.Case)}
	}
	return nil
}

// UseCharge is the charge for one use of a grant that has a limit on them.
func (g *Grant) UseCharge() policy.Charge {
	return policy.Charge{Meter: g.ID, Amount: 1, Limit: *g.Uses}
}

// checkAmountDeclared refuses, under a grant with a max_amount, a change that the limit cannot be applied to.
func (g *Grant) checkAmountDeclared(action *release.Action, normal contract.Normalized) []api.Reason {
	if g.MaxAmount == nil || !action.MayMoveUndeclaredMoney(normal.Args) {
		return nil
	}
	return []api.Reason{reason(api.AmountOverCeiling,
		"the grant's ceiling is %s, and %s declares no amount to compare with it; the action needs an amount, or a grant without max_amount", g.MaxAmount, action.Name)}
}

func (g *Grant) checkMaxAmount(amount *money.Money) (why []api.Reason) {
	if g.MaxAmount == nil || amount == nil {
		return nil
	}
	ceiling, unreadable := money.New(string(g.MaxAmount.Value), g.MaxAmount.Currency)
	switch order, err := amount.Compare(ceiling); {
	case err != nil || unreadable != nil:
		why = append(why, reason(api.AmountOverCeiling, "the grant's ceiling is %s, and allows nothing in %s", g.MaxAmount, amount.Currency()))
	case order > 0:
		why = append(why, reason(api.AmountOverCeiling, "%s is over the grant's ceiling of %s", amount, ceiling))
	}
	return why
}

// clearanceCovers reports whether a clearance covers a class of confidentiality. If either is unknown, it does not.
func clearanceCovers(clearance, class string) bool {
	rank := slices.Index(api.Classes(), class)
	return rank >= 0 && rank <= slices.Index(api.Classes(), clearance)
}

// validateClass checks a field that names a class, or is left empty for its default.
func validateClass(field, class string) error {
	if class != "" && !slices.Contains(api.Classes(), class) {
		return Invalidf("%s is %.60q; write one of %v", field, class, api.Classes())
	}
	return nil
}

// SPIFFE starts the id of a principal that has an SVID.
const SPIFFE = identity.SPIFFE

// ValidatePrincipal checks that a field has the id of a principal of one of these kinds.
func ValidatePrincipal(field, id string, kinds ...string) error {
	for _, kind := range kinds {
		if name, is := strings.CutPrefix(id, kind); is && identity.IsValidName(name) {
			return nil
		}
	}
	return Invalidf("%s is %.60q; write %sNAME, in up to 200 ASCII characters without spaces", field, id, strings.Join(kinds, "NAME or "))
}

// ValidateRequestor checks the id of one whom an agent may act for.
func ValidateRequestor(id string) error {
	return ValidatePrincipal("requestor", id, "person:", "workload:", SPIFFE)
}
