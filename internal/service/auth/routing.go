package auth

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/store"
)

// RegisterRuntime keeps a runtime in place of any with its id, and revokes its grants that are cleared for more.
// No other write runs beside it, so no grant that was capped by an earlier registration is still to commit.
func (a *Service) RegisterRuntime(ctx context.Context, by api.Person, id string, asked api.Registration) (change api.RuntimeChange, err error) {
	if err := a.store.RequirePermission(ctx, by, kernel.PermRegisterRuntime); err != nil {
		return change, err
	} else if id == UndoAgent {
		return change, kernel.Invalidf("%s is the server itself; choose another id", id)
	}
	err = a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		r, event, err := kernel.RegisterRuntime(api.Runtime{ID: id, Registration: asked}, tx.Runtimes(), by.ID)
		if err != nil {
			return err
		}
		tx.PutRuntime(r)
		tx.Record(event)
		wider := slices.DeleteFunc(tx.AgentGrants(id), func(g *kernel.Grant) bool { return !g.ExceedsClearance(&r) })
		change = api.RuntimeChange{Runtime: r, Revoked: revokeAndStopIntents(tx, by.ID, wider...)}
		return nil
	})
	return change, a.store.RecordRefusal(ctx, by.ID, by.ID, string(kernel.PermRegisterRuntime), err)
}

// RemoveRuntime forgets a runtime, and revokes every grant of its agent.
func (a *Service) RemoveRuntime(ctx context.Context, by api.Person, id string) (change api.RuntimeChange, err error) {
	if err := a.store.RequirePermission(ctx, by, kernel.PermRemoveRuntime); err != nil {
		return change, err
	}
	err = a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		r := tx.Runtime(id)
		if r == nil {
			return kernel.NotFoundf("there is no runtime %.60q", id)
		}
		tx.DeleteRuntime(id)
		tx.Record(kernel.Event{Type: evidence.RuntimeRemoved, Subject: id, Data: canon.Object{"by": by.ID}})
		change = api.RuntimeChange{Runtime: *r, Revoked: revokeAndStopIntents(tx, by.ID, tx.AgentGrants(id)...)}
		return nil
	})
	return change, err
}

// ListRuntimes lists all that are registered.
func (a *Service) ListRuntimes(ctx context.Context, by api.Person) (all api.Runtimes, err error) {
	if err := a.store.RequirePermission(ctx, by, kernel.PermListRuntimes); err != nil {
		return all, err
	}
	err = a.store.Read(ctx, func(tx *store.Tx) error {
		for _, r := range tx.Runtimes() {
			all.Runtimes = append(all.Runtimes, *r)
		}
		return nil
	})
	return all, err
}

// Route delegates to the runtime that the kernel chooses. The choice and the grant commit together.
func (a *Service) Route(ctx context.Context, parent *kernel.Grant, asked api.NewRoute) (route api.Route, err error) {
	terms, err := kernel.RouteTerms(parent, asked)
	if err != nil {
		return route, err
	}
	choose := func(tx *store.Tx, terms api.NewGrant) (*kernel.Grant, error) {
		facts := tx.Facts(kernel.FactQuery{Case: asked.Needs.Case, Claims: true, People: []string{parent.Requestor}})
		child, err := newChildGrant(tx, parent, terms)
		if err == nil {
			child.Issuer = parent.Agent // which a rule may ask for
			child, route, err = kernel.Route(a.releases.Active(), child, asked, tx.Runtimes(), facts)
		}
		return child, err
	}
	explain := func(g *kernel.Grant) kernel.Event { return kernel.RouteEvent(g, asked.Needs, route) }
	made, err := a.createGrant(ctx, policy.Delegated, parent.Agent, inheritKeyBinding(parent, terms), choose, explain)
	if err != nil {
		return api.Route{}, err
	}
	route.Grant = made
	return route, nil
}
