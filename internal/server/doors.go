package server

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/agent"
	"github.com/doorsill/doorsill/internal/door/console"
	"github.com/doorsill/doorsill/internal/door/operator"
	"github.com/doorsill/doorsill/internal/door/worker"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/service/review"
	"github.com/doorsill/doorsill/internal/service/rollout"
	"github.com/doorsill/doorsill/internal/service/runs"
)

// handlers makes the doors, in the order of their listeners.
func (s *Server) handlers(keeper *record.Service) []http.Handler {
	db := s.deployment.Store
	authenticator := auth.NewAuthenticator(s.auth, s.engine, s.ConsoleURL)
	caseService := cases.New(db, s.deployment)
	runService := runs.New(db, s.deployment)
	agentServices := agent.Services{Authenticator: authenticator, Auth: s.auth, Cases: caseService, Runs: runService}
	operatorServices := operator.Services{
		Services: console.Services{
			Authenticator: authenticator, Auth: s.auth, Cases: caseService, Runs: runService,
			Review: review.New(db, s.engine), Record: keeper, Notify: s.Notifier,
		},
		Rollout: rollout.New(rollout.Config{
			Store: db, Releases: s.deployment, Shadow: s.shadow, Keys: s.signingKeys,
			RunScenarios: runScenarios, OnChange: s.notifyReleaseChanged,
		}),
	}
	config := door.Config{Version: s.tools.Version, Rate: cmp.Or(s.config.Rate, DefaultRate), Log: s.config.Log, SyncRelease: s.deployment.Sync, Probe: s.ready}
	forAgents := config
	forAgents.Probe = s.readyForAgents
	scraped := http.NewServeMux()
	scraped.Handle("GET /metrics", s.metrics)
	return []http.Handler{
		agent.New(forAgents, s.engine, agentServices, s.tools),
		worker.New(config, s.engine, authenticator),
		prioritizeStops(operator.New(config, s.engine, operatorServices, s.metrics)),
		scraped,
	}
}

// serve gives each listener its handler.
func (s *Server) serve(handlers []http.Handler) {
	for n, handler := range handlers[:len(s.listeners)] {
		d := &http.Server{
			// ReadTimeout bounds a body that never comes. It does not end a wait.
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: door.BodyTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
			ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn), ConnState: trackConnection,
			// A connection's window holds those of all its streams, or a body that waits for memory would block the others.
			HTTP2: &http.HTTP2Config{
				MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10,
				MaxReceiveBufferPerStream: door.StreamWindow, MaxReceiveBufferPerConnection: (maxStreams + 1) * door.StreamWindow,
			},
		}
		s.doors = append(s.doors, d)
		go func() {
			if err := d.Serve(s.listeners[n]); !errors.Is(err, http.ErrServerClosed) {
				s.config.Log.Error("a door has closed", "error", err)
			}
		}()
	}
}

// ServeAgentDoor serves the agent door on one more listener, until that fails or the server stops.
// Requests are authenticated and rate limited as usual, but the connection limits do not apply, so
// the listener must accept only trusted connections.
func (s *Server) ServeAgentDoor(listener net.Listener) {
	_ = s.doors[0].Serve(listener) // the error only says which of the two happened
}
