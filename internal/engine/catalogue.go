package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// catalogueTimeout stops a target that hangs from delaying the catalogue. Its actions are then
	// offered as they were reviewed, and checked when they are proposed.
	catalogueTimeout = 3 * time.Second
	// withholdDownFor is how long after its last failure a connector that is down has its actions
	// withheld from a turn. It has to end, because only a call can show that the target is back.
	withholdDownFor = 30 * time.Second
)

// Catalogue lists the actions that a grant is offered. An action is withheld if its target's tool
// definition no longer matches the pinned one.
func (e *Engine) Catalogue(ctx context.Context, grant *kernel.Grant) api.Catalogue {
	r := e.releases.Snapshot().ForRequestor(grant.Requestor)
	return buildCatalogue(r, grant, e.fetchDefinitions(ctx, r, grant))
}

// UncheckedCatalogue is [Engine.Catalogue] without asking any target whether its tools have changed.
func (e *Engine) UncheckedCatalogue(grant *kernel.Grant) api.Catalogue {
	return buildCatalogue(e.releases.Snapshot().ForRequestor(grant.Requestor), grant, nil)
}

func buildCatalogue(r *release.Release, grant *kernel.Grant, definitions contract.Definitions) api.Catalogue {
	catalogue := api.Catalogue{Actions: []api.Action{}, Case: grant.Case, Purposes: grant.Purposes}
	catalogue.Cases = grant.Case != "" || r.Cases.Next != nil || len(r.Cases.Kinds) > 0
	for _, name := range kernel.Catalogue(r, grant) {
		c := r.Actions[name]
		action := api.Action{
			Name: name, Description: c.Description, Effect: c.Effect, Input: canon.Bytes(c.Input.Document),
			Needs: c.Needs, Purposes: c.Purposes, CaseStatuses: c.CaseStatuses, Claims: c.Claims,
			After: c.After, Identified: c.HasIdentity(), MCP: c.Offer,
		}
		catalogue.Cases = catalogue.Cases || action.NeedsCase()
		if reasons := kernel.CheckPins(c, definitions); reasons != nil {
			catalogue.Withheld = append(catalogue.Withheld, api.Withheld{Action: action, Reason: reasons[0]})
		} else {
			catalogue.Actions = append(catalogue.Actions, action)
		}
	}
	return catalogue
}

// fetchDefinitions asks, concurrently, every connector that the grant's actions are pinned to for
// its current tool definitions.
func (e *Engine) fetchDefinitions(ctx context.Context, r *release.Release, grant *kernel.Grant) contract.Definitions {
	ctx, cancel := context.WithTimeout(connector.WithGrant(ctx, grant.ID), catalogueTimeout)
	defer cancel()
	pins := map[string][]contract.Pin{}
	actionUsing := map[string]*release.Action{}
	for _, name := range kernel.Catalogue(r, grant) {
		for _, pin := range r.Actions[name].Pins {
			pins[pin.Connector] = append(pins[pin.Connector], pin)
			actionUsing[pin.Connector] = r.Actions[name]
		}
	}
	var wg sync.WaitGroup
	var mu sync.Mutex
	all := contract.Definitions{}
	for name, action := range actionUsing {
		wg.Go(func() {
			call := e.caller(ctx, action, action.Destinations)
			definitions, _ := outbound.Run(contract.ReadDefinitions(pins[name], true), call).Result()
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, definitions)
		})
	}
	wg.Wait()
	return all
}

// OpenTurn records the next turn of a run, and returns the actions that the grant is offered in it.
func (e *Engine) OpenTurn(ctx context.Context, grant *kernel.Grant, runName string, asked api.NewTurn) (t api.Turn, err error) {
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) error {
		r := snapshot.ForRequestor(grant.Requestor)
		catalogue := buildCatalogue(r, grant, e.fetchDefinitions(ctx, r, grant))
		request := kernel.TurnRequest{NewTurn: asked, Release: r, Grant: grant, Name: runName, PinFailures: map[string]api.Reason{}}
		// The kernel decides what a turn withholds, so start again from the full list.
		for _, w := range catalogue.Withheld {
			request.PinFailures[w.Name] = w.Reason
			catalogue.Actions = append(catalogue.Actions, w.Action)
		}
		request.DownConnectors = slices.DeleteFunc(canon.Keys(r.Connectors), func(name string) bool {
			calls := e.RecentCalls(name)
			return !calls.IsDown() || time.Since(calls[len(calls)-1].At) > withholdDownFor
		})
		query := request.FactQuery()
		return e.writeWithSlot(ctx, func(tx *store.WriteTx) error {
			facts, err := tx.Facts(query)
			if err != nil {
				return err
			}
			if err := snapshot.CheckCurrent(tx.ReadTx); err != nil {
				return err
			}
			run, turn, event, withheld, err := request.Open(facts)
			if err != nil {
				return err
			}
			tx.PutRun(run)
			tx.AddTurn(run.ID, turn)
			tx.Record(event)
			t = api.Turn{Run: run.ID, Number: turn.Number, Digest: turn.Digest, Catalogue: withholdActions(catalogue, withheld)}
			return nil
		})
	})
	return t, err
}

// withholdActions returns a copy of the catalogue in which exactly the given actions are withheld.
func withholdActions(full api.Catalogue, withheld map[string]api.Reason) api.Catalogue {
	c := full
	c.Actions, c.Withheld = []api.Action{}, nil
	for _, action := range full.Actions {
		if reason, ok := withheld[action.Name]; ok {
			c.Withheld = append(c.Withheld, api.Withheld{Action: action, Reason: reason})
		} else {
			c.Actions = append(c.Actions, action)
		}
	}
	return c
}
