package server

import "github.com/doorsill/doorsill/internal/deployment"

func (s *Server) Deployment() *deployment.Deployment { return s.deployment }
