package server

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// readyTimeout is how long each of the checks behind /readyz may take.
const readyTimeout = 3 * time.Second

// ready answers /readyz at the doors of workers and people. They stay ready after lost history, because they are how it is dealt with.
func (s *Server) ready(ctx context.Context) error {
	if err := s.history.CheckFiles(); err != nil {
		return err
	}
	if err := s.deployment.Store.Ready(ctx); err != nil {
		return kernel.Overloadedf("%v", err)
	}
	return s.probe(ctx, "release", s.deployment.Sync)
}

// readyForAgents answers /readyz at the agents' door.
func (s *Server) readyForAgents(ctx context.Context) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.probe(ctx, "history", s.history.Ready)
}

// probe shares a check among all who ask while it runs, since /readyz takes no credential.
func (s *Server) probe(ctx context.Context, name string, check func(context.Context) error) error {
	result := s.probes.DoChan(name, func() (any, error) { return nil, check(context.WithoutCancel(ctx)) })
	select {
	case r := <-result:
		return r.Err
	case <-time.After(readyTimeout):
		return kernel.Overloadedf("the database does not answer")
	}
}
