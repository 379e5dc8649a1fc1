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
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// fillAgentQueue starts count calls that hold or wait for a database slot until leave is called.
func fillAgentQueue(ctx context.Context, e *engine.Engine, count int) (leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	var steps sync.WaitGroup
	for range count {
		steps.Go(func() { _ = e.WithDBSlot(ctx, func() error { <-ctx.Done(); return nil }) })
	}
	return func() { cancel(); steps.Wait() }
}

func waitUntilOverloaded(ctx context.Context, e *engine.Engine) {
	for e.ShedLoad(ctx) == nil {
		time.Sleep(time.Millisecond)
	}
}

func TestOperatorUndoBypassesAgentQueue(t *testing.T) {
	s := Start(t, server.Config{})
	done := s.Propose(Do("note", "first"), Patience).Intent
	grant, _, err := s.Auth().GrantByToken(t.Context(), s.Agent.Token)
	Check(t, err)
	ctx := ratelimit.WithCaller(t.Context(), &ratelimit.Caller{Name: grant.ID})
	defer fillAgentQueue(ctx, s.Engine(), engine.MaxDBWaiters)()
	waitUntilOverloaded(ctx, s.Engine())
	Want(t, "503", Status(s.Agent.Propose(t.Context(), Do("note", "second"), client.Options{})))
	undo := Receive(t, Later(func() api.Decision { return Must(s.Admin.Compensate(t.Context(), done.ID))(t) }))
	Want(t, "admitted", undo.Decision)
}

func TestBatchTakesOneSlotInAgentQueue(t *testing.T) {
	s := Start(t, server.Config{})
	e := s.Engine()
	grant, _, err := s.Auth().GrantByToken(t.Context(), s.Agent.Token)
	Check(t, err)
	most, two := fillAgentQueue(t.Context(), e, engine.MaxDBWaiters-2), fillAgentQueue(t.Context(), e, 2)
	waitUntilOverloaded(t.Context(), e)
	two()
	reads := slices.Repeat([]api.Proposal{{Action: "look"}}, 16)
	decisions := Later(func() []api.Decision {
		return Must(e.ProposeBatch(t.Context(), engine.Request{Grant: grant}, reads))(t)
	})
	time.Sleep(50 * time.Millisecond) // lets its reads queue up; too short a sleep cannot fail the test
	Check(t, e.ShedLoad(t.Context()))
	most()
	Want(t, "admitted", Receive(t, decisions)[15].Decision)
}

func TestDatabaseSlotsAreSharedFairlyBetweenAgents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := engine.New(engine.Config{})
		as := func(name string) context.Context {
			return ratelimit.WithCaller(t.Context(), &ratelimit.Caller{Name: name})
		}
		finish := make(chan struct{})
		for range engine.MaxDBWaiters {
			go e.WithDBSlot(as("greedy"), func() error { <-finish; return nil }) //nolint:errcheck // it cannot fail
		}
		synctest.Wait()
		Want(t, "true false", e.ShedLoad(as("greedy")) != nil, e.ShedLoad(as("modest")) != nil)
		served := Later(func() error { return e.WithDBSlot(as("modest"), func() error { return nil }) })
		synctest.Wait()
		finish <- struct{}{}
		Check(t, Receive(t, served))
		close(finish)
	})
}
