package server_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/admit"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/server/servertest"
)

// occupy puts steps in the agents' line, and keeps them there until they are told to leave.
func occupy(t *testing.T, d *deployment.Deployment, count int) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var steps sync.WaitGroup
	for range count {
		steps.Go(func() { _ = d.InTurn(ctx, func() error { <-ctx.Done(); return nil }) })
	}
	return func() { cancel(); steps.Wait() }
}

func untilCrowded(d *deployment.Deployment) {
	for d.Crowded() == nil {
		time.Sleep(time.Millisecond)
	}
}

func TestAPersonsUndoDoesNotWaitInTheAgentsLine(t *testing.T) {
	s := Start(t, server.Config{})
	done := s.Propose(Do("note", "first"), Patience).Intent
	defer occupy(t, s.Deployment(), deployment.MaxIntake)()
	untilCrowded(s.Deployment())
	Want(t, "503", Status(s.Agent.Propose(t.Context(), Do("note", "second"), client.Options{})))
	undo := Receive(t, Later(func() api.Decision { return Must(s.Admin.Compensate(t.Context(), done.ID))(t) }))
	Want(t, "admitted", undo.Decision)
}

func TestABatchIsOneRequestInTheAgentsLine(t *testing.T) {
	s := Start(t, server.Config{})
	d := s.Deployment()
	grant, _, err := authority.Authority{Deployment: d}.Grant(t.Context(), s.Agent.Token)
	Check(t, err)
	most, two := occupy(t, d, deployment.MaxIntake-2), occupy(t, d, 2)
	untilCrowded(d)
	two()
	reads := slices.Repeat([]api.Proposal{{Action: "look"}}, 16)
	decisions := Later(func() []api.Decision {
		return Must(admit.Admitter{Deployment: d}.Batch(t.Context(), admit.Request{Grant: grant}, reads))(t)
	})
	time.Sleep(50 * time.Millisecond) // for its reads to join; too short a time cannot fail this
	Check(t, d.Crowded())
	most()
	Want(t, "admitted", Receive(t, decisions)[15].Decision)
}
