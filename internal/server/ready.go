package server

import "context"

// ready answers /readyz at the doors of workers and people. They stay open after lost history, because they are how it is dealt with.
func (s *Server) ready(ctx context.Context) error {
	return s.deployment.Follow(ctx)
}

// readyForAgents answers /readyz at the agents' door.
func (s *Server) readyForAgents(ctx context.Context) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.history.Ready(ctx)
}
