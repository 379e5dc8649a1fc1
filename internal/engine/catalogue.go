package engine

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// catalogueTimeout keeps a target that hangs from holding up the catalogue. Its actions
// are then offered as they were reviewed, and checked when they are proposed.
const catalogueTimeout = 3 * time.Second

// Catalogue lists the actions that a grant is offered.
func (a Engine) Catalogue(ctx context.Context, grant *kernel.Grant) api.Catalogue {
	return a.checkedCatalogue(ctx, a.Snapshot().ForRequestor(grant.Requestor), grant)
}

func (a Engine) checkedCatalogue(ctx context.Context, current *release.Release, grant *kernel.Grant) api.Catalogue {
	return buildCatalogue(current, grant, a.fetchDefinitions(connector.WithParty(ctx, grant.ID), current, kernel.Catalogue(current, grant)))
}

// UncheckedCatalogue is the catalogue without asking any target whether its tools have changed.
func (a Engine) UncheckedCatalogue(grant *kernel.Grant) api.Catalogue {
	return buildCatalogue(a.Snapshot().ForRequestor(grant.Requestor), grant, nil)
}

func buildCatalogue(current *release.Release, grant *kernel.Grant, known contract.Definitions) api.Catalogue {
	catalogue := api.Catalogue{Actions: []api.Action{}, Case: grant.Case, Purposes: grant.Purposes}
	catalogue.Cases = grant.Case != "" || current.Cases.Next != nil || len(current.Cases.Kinds) > 0
	for _, name := range kernel.Catalogue(current, grant) {
		c := current.Actions[name]
		action := api.Action{
			Name: name, Description: c.Description, Effect: c.Effect, Input: canon.Bytes(c.Input.Document),
			Needs: c.Needs, Purposes: c.Purposes, CaseStatuses: c.CaseStatuses, Claims: c.Claims, After: c.After, Identified: c.HasIdentity(), MCP: c.Offer,
		}
		catalogue.Cases = catalogue.Cases || action.NeedsCase()
		if why := kernel.CheckPins(c, known); why != nil {
			catalogue.Withheld = append(catalogue.Withheld, api.Withheld{Action: action, Reason: why[0]})
		} else {
			catalogue.Actions = append(catalogue.Actions, action)
		}
	}
	return catalogue
}

// fetchDefinitions asks every connector that the actions are pinned to, all at once.
func (a Engine) fetchDefinitions(ctx context.Context, r *release.Release, actions []string) contract.Definitions {
	ctx, cancel := context.WithTimeout(ctx, catalogueTimeout)
	defer cancel()
	pins, users := map[string][]contract.Pin{}, map[string]*release.Action{}
	for _, name := range actions {
		for _, pin := range r.Actions[name].Pins {
			pins[pin.Connector], users[pin.Connector] = append(pins[pin.Connector], pin), r.Actions[name]
		}
	}
	var asking sync.WaitGroup
	var mu sync.Mutex
	all := contract.Definitions{}
	for name, action := range users {
		asking.Go(func() {
			known, _ := outbound.Run(contract.ReadDefinitions(pins[name], true), a.Caller(ctx, action, action.Destinations)).Result()
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, known)
		})
	}
	asking.Wait()
	return all
}
