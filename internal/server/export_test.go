package server

import "github.com/doorsill/doorsill/internal/engine/active"

func (s *Server) Deployment() *active.Deployment { return s.deployment }
