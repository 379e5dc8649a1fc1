package server

import (
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
)

func (s *Server) Store() *store.Store { return s.store }

func (s *Server) Engine() *engine.Engine { return s.engine }

func (s *Server) Auth() *auth.Authenticator { return auth.NewAuthenticator(s.auth, s.engine, nil) }
