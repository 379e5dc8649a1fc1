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
func (s *Service) RegisterRuntime(ctx context.Context, by api.Person, id string, registration api.Registration) (change api.RuntimeChange, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermRegisterRuntime); err != nil {
		return change, err
	}
	if id == UndoAgent {
		return change, errReservedID(id)
	}
	err = s.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		runtime, event, err := kernel.RegisterRuntime(api.Runtime{ID: id, Registration: registration}, tx.Runtimes(), by.ID)
		if err != nil {
			return err
		}
		tx.PutRuntime(runtime)
		tx.Record(event)
		tooWide := slices.DeleteFunc(tx.AgentGrants(id), func(g *kernel.Grant) bool { return !g.ExceedsClearance(&runtime) })
		change.Runtime = runtime
		change.Revoked = revokeAndStopIntents(tx, by.ID, tooWide...)
		return nil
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
	err = s.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		runtime := tx.Runtime(id)
		if runtime == nil {
			return kernel.NotFoundf("there is no runtime %.60q", id)
		}
		tx.DeleteRuntime(id)
		tx.Record(kernel.Event{Type: evidence.RuntimeRemoved, Subject: id, Data: canon.Object{"by": by.ID}})
		change.Runtime = *runtime
		change.Revoked = revokeAndStopIntents(tx, by.ID, tx.AgentGrants(id)...)
		return nil
	})
	return change, err
}

// ListRuntimes returns the registered runtimes.
func (s *Service) ListRuntimes(ctx context.Context, by api.Person) (list api.Runtimes, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermListRuntimes); err != nil {
		return list, err
	}
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		for _, runtime := range tx.Runtimes() {
			list.Runtimes = append(list.Runtimes, *runtime)
		}
		return nil
	})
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
	spec.build = func(tx *store.Tx, terms api.NewGrant) (*kernel.Grant, error) {
		facts := tx.Facts(kernel.FactQuery{Case: request.Needs.Case, Claims: true, People: []string{parent.Requestor}})
		child, err := buildChild(tx, terms)
		if err != nil {
			return nil, err
		}
		child.Issuer = parent.Agent // routing evaluates policy rules, which can read it
		child, route, err = kernel.Route(s.releases.Active(), child, request, tx.Runtimes(), facts)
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
