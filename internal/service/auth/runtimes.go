package auth

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// RegisterRuntime adds or replaces a runtime, and revokes its grants that have a higher clearance.
// The write is exclusive, so no grant that was capped by an earlier registration can commit later.
func (s *Service) RegisterRuntime(ctx context.Context, by api.Person, id string, r api.Registration) (change api.RuntimeChange, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermRegisterRuntime); err != nil {
		return change, err
	}
	if id == undoAgent {
		return change, errReservedID(id)
	}
	err = s.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		runtimes, err := tx.Runtimes()
		if err != nil {
			return err
		}
		runtime, event, err := kernel.RegisterRuntime(api.Runtime{ID: id, Registration: r}, runtimes, by.ID)
		if err != nil {
			return err
		}
		tx.PutRuntime(runtime)
		tx.Record(event)
		grants, err := tx.AgentGrants(id)
		if err != nil {
			return err
		}
		tooWide := slices.DeleteFunc(grants, func(g *kernel.Grant) bool { return !g.ExceedsClearance(&runtime) })
		change.Runtime = runtime
		change.Revoked, err = revokeAndStopIntents(tx, by.ID, tooWide...)
		return err
	})
	return change, s.store.RecordRefusal(ctx, by.ID, by.ID, string(kernel.PermRegisterRuntime), err)
}

func errReservedID(id string) error {
	return kernel.Invalidf("%s is the server itself; choose another id", id)
}

// RemoveRuntime deletes a runtime, and revokes every grant of its agent.
func (s *Service) RemoveRuntime(ctx context.Context, by api.Person, id string) (change api.RuntimeChange, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermRemoveRuntime); err != nil {
		return change, err
	}
	err = s.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		runtime, err := tx.Runtime(id)
		if err != nil {
			return err
		}
		if runtime == nil {
			return kernel.NotFoundf("there is no runtime %.60q", id)
		}
		tx.DeleteRuntime(id)
		tx.Record(kernel.Event{Type: evidence.RuntimeRemoved, Subject: id, Data: canon.Object{"by": by.ID}})
		grants, err := tx.AgentGrants(id)
		if err != nil {
			return err
		}
		change.Runtime = *runtime
		change.Revoked, err = revokeAndStopIntents(tx, by.ID, grants...)
		return err
	})
	return change, err
}

// ListRuntimes returns the registered runtimes.
func (s *Service) ListRuntimes(ctx context.Context, by api.Person) (list api.Runtimes, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermListRuntimes); err != nil {
		return list, err
	}
	runtimes, err := store.Get(ctx, s.store, (*store.ReadTx).Runtimes)
	for _, runtime := range runtimes {
		list.Runtimes = append(list.Runtimes, *runtime)
	}
	return list, err
}

// Route delegates to the runtime that the kernel chooses. The choice and the new grant are
// committed together.
func (s *Service) Route(ctx context.Context, parent *kernel.Grant, request api.NewRoute) (route api.Route, err error) {
	terms, err := kernel.RouteTerms(parent, request)
	if err != nil {
		return api.Route{}, err
	}
	spec := childGrantSpec(parent, terms)
	buildChild := spec.build
	spec.build = func(tx *store.WriteTx, terms api.NewGrant) (*kernel.Grant, error) {
		facts, err := tx.Facts(kernel.FactQuery{Case: request.Needs.Case, Claims: true, People: []string{parent.Requestor}})
		if err != nil {
			return nil, err
		}
		child, err := buildChild(tx, terms)
		if err != nil {
			return nil, err
		}
		child.Issuer = parent.Agent // routing evaluates policy rules, which can read it
		runtimes, err := tx.Runtimes()
		if err != nil {
			return nil, err
		}
		child, route, err = kernel.Route(s.releases.Active(), child, request, runtimes, facts)
		return child, err
	}
	spec.extraEvent = func(g *kernel.Grant) kernel.Event { return kernel.RouteEvent(g, request.Needs, route) }
	credential, err := s.createGrant(ctx, spec)
	if err != nil {
		return api.Route{}, err
	}
	route.Grant = credential
	return route, nil
}
