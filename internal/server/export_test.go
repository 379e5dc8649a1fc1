package server

import (
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func (s *Server) Releases() *active.Releases { return s.releases }

func (s *Server) Engine() *engine.Engine { return s.engine }

func (s *Server) Auth() *auth.Authenticator { return auth.NewAuthenticator(s.auth, s.engine, nil) }
