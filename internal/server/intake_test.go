package server_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// fillAgentQueue puts steps in the agents' line, and keeps them there until they are told to leave.
func fillAgentQueue(ctx context.Context, d *active.Releases, count int) (leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	var steps sync.WaitGroup
	for range count {
		steps.Go(func() { _ = d.WithDBSlot(ctx, func() error { <-ctx.Done(); return nil }) })
	}
	return func() { cancel(); steps.Wait() }
}

func waitUntilOverloaded(ctx context.Context, d *active.Releases) {
	for d.ShedLoad(ctx) == nil {
		time.Sleep(time.Millisecond)
	}
}

func TestOperatorUndoBypassesAgentQueue(t *testing.T) {
	s := Start(t, server.Config{})
	done := s.Propose(Do("note", "first"), Patience).Intent
	grant, _, err := auth.NewAuthenticator(auth.New(s.Deployment().Store, s.Deployment(), s.Deployment().Log), s.Deployment(), nil).GrantByToken(t.Context(), s.Agent.Token)
	Check(t, err)
	ctx := ratelimit.WithCaller(t.Context(), &ratelimit.Caller{Name: grant.ID})
	defer fillAgentQueue(ctx, s.Deployment(), active.MaxDBWaiters)()
	waitUntilOverloaded(ctx, s.Deployment())
	Want(t, "503", Status(s.Agent.Propose(t.Context(), Do("note", "second"), client.Options{})))
	undo := Receive(t, Later(func() api.Decision { return Must(s.Admin.Compensate(t.Context(), done.ID))(t) }))
	Want(t, "admitted", undo.Decision)
}

func TestBatchTakesOneSlotInAgentQueue(t *testing.T) {
	s := Start(t, server.Config{})
	d := s.Deployment()
	grant, _, err := auth.NewAuthenticator(auth.New(d.Store, d, d.Log), d, nil).GrantByToken(t.Context(), s.Agent.Token)
	Check(t, err)
	most, two := fillAgentQueue(t.Context(), d, active.MaxDBWaiters-2), fillAgentQueue(t.Context(), d, 2)
	waitUntilOverloaded(t.Context(), d)
	two()
	reads := slices.Repeat([]api.Proposal{{Action: "look"}}, 16)
	decisions := Later(func() []api.Decision {
		return Must(engine.Engine{Releases: d}.ProposeBatch(t.Context(), engine.Request{Grant: grant}, reads))(t)
	})
	time.Sleep(50 * time.Millisecond) // for its reads to join; too short a time cannot fail this
	Check(t, d.ShedLoad(t.Context()))
	most()
	Want(t, "admitted", Receive(t, decisions)[15].Decision)
}

func TestDatabaseSlotsAreSharedFairlyBetweenAgents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d active.Releases
		as := func(name string) context.Context {
			return ratelimit.WithCaller(t.Context(), &ratelimit.Caller{Name: name})
		}
		finish := make(chan struct{})
		for range active.MaxDBWaiters {
			go d.WithDBSlot(as("greedy"), func() error { <-finish; return nil }) //nolint:errcheck // it cannot fail
		}
		synctest.Wait()
		Want(t, "true false", d.ShedLoad(as("greedy")) != nil, d.ShedLoad(as("modest")) != nil)
		served := Later(func() error { return d.WithDBSlot(as("modest"), func() error { return nil }) })
		synctest.Wait()
		finish <- struct{}{}
		Check(t, Receive(t, served))
		close(finish)
	})
}
