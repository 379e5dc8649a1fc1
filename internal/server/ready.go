package server

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// readyTimeout limits each of the checks behind /readyz.
const readyTimeout = 3 * time.Second

// ready is the /readyz check of the worker and operator doors. Those stay ready after history has been lost, because
// operators need them to recover.
func (s *Server) ready(ctx context.Context) error {
	if err := s.history.CheckFiles(); err != nil {
		return err
	}
	if err := s.store.Ready(ctx); err != nil {
		return kernel.Overloadedf("%v", err)
	}
	return s.probe(ctx, "release", s.releases.Sync)
}

// readyForAgents is the /readyz check of the agent door. It also fails after history has been lost.
func (s *Server) readyForAgents(ctx context.Context) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.probe(ctx, "history", s.history.Ready)
}

// probe runs a check with a timeout. Concurrent callers share one run, because /readyz is unauthenticated and could
// otherwise be used to load the database.
func (s *Server) probe(ctx context.Context, name string, check func(context.Context) error) error {
	result := s.probes.DoChan(name, func() (any, error) { return nil, check(context.WithoutCancel(ctx)) })
	select {
	case r := <-result:
		return r.Err
	case <-time.After(readyTimeout):
		return kernel.Overloadedf("the database does not answer")
	}
}
