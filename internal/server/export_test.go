package server

import "github.com/doorsill/doorsill/internal/engine/active"

func (s *Server) Deployment() *active.Releases { return s.deployment }
