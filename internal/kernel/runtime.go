package kernel

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// MaxRuntimes is how many may be registered. Each route reads them all, and records why it passed each over.
const MaxRuntimes = 200

var plainCost = regexp.MustCompile(`^(0|[1-9]\d{0,19})(\.\d{1,20})?$`)

// RegisterRuntime checks a runtime that is to join or replace one of those on record.
// It gives the runtime in its one spelling, and the event that registers it.
func RegisterRuntime(r api.Runtime, registered []*api.Runtime, by string) (api.Runtime, Event, error) {
	err := cmp.Or(ValidatePrincipal("id", r.ID, "agent:", SPIFFE), validateCapabilities(r.Capabilities))
	switch known := slices.ContainsFunc(registered, func(other *api.Runtime) bool { return other.ID == r.ID }); {
	case err != nil:
	case !slices.Contains(api.Classes(), r.Clearance):
		err = Invalidf("clearance is %.60q; write one of %v", r.Clearance, api.Classes())
	case !plainCost.MatchString(string(r.Cost)):
		err = Invalidf("cost is %.60q; write a plain number from 0, such as 2.5, with up to 20 digits on each side of the point", r.Cost)
	case !known && len(registered) >= MaxRuntimes:
		err = Conflictf("%d runtimes may be registered; remove one first", MaxRuntimes)
	}
	if err != nil {
		return api.Runtime{}, Event{}, err
	}
	cost, _ := canon.Reduce(canon.Number(r.Cost)) // it is plain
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

// CapClearance is the grant, cleared for no more than its agent's registration. That is nil if it has none.
func (g *Grant) CapClearance(r *api.Runtime) *Grant {
	capped := *g
	if r != nil && g.ExceedsClearance(r) {
		capped.Clearance = r.Clearance
	}
	return &capped
}
