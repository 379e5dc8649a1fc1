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

// handlers builds the handler of each door, in the same order as s.listeners.
func (s *Server) handlers(recordService *record.Service) []http.Handler {
	db := s.store
	authenticator := auth.NewAuthenticator(s.auth, s.engine, s.ConsoleURL)
	caseService := cases.New(db, s.releases)
	runService := runs.New(db, s.releases)
	agentServices := agent.Services{Authenticator: authenticator, Auth: s.auth, Cases: caseService, Runs: runService}
	operatorServices := operator.Services{
		Services: console.Services{
			Authenticator: authenticator, Auth: s.auth, Cases: caseService, Runs: runService,
			Review: review.New(db, s.engine), Record: recordService, Notify: s.Notifier,
		},
		Rollout: rollout.New(rollout.Config{
			Store: db, Releases: s.releases, Shadow: s.shadow, Keys: s.signingKeys,
			RunScenarios: runScenarios, OnChange: s.notifyReleaseChanged,
		}),
	}
	config := door.Config{
		Version: s.mcpHandler.Version, Rate: cmp.Or(s.config.Rate, DefaultRate), Log: s.config.Log,
		SyncRelease: s.releases.Sync, Probe: s.ready,
	}
	agentConfig := config
	agentConfig.Probe = s.readyForAgents
	metricsMux := http.NewServeMux()
	metricsMux.Handle("GET /metrics", s.metrics)
	return []http.Handler{
		agent.New(agentConfig, s.engine, agentServices, s.mcpHandler),
		worker.New(config, s.engine, authenticator),
		prioritizeStops(operator.New(config, s.engine, operatorServices, s.metrics)),
		metricsMux,
	}
}

// serve starts an HTTP server on each listener.
func (s *Server) serve(handlers []http.Handler) {
	for n, handler := range handlers[:len(s.listeners)] {
		d := &http.Server{
			// ReadTimeout only limits reading the body. It does not end a long poll.
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: door.BodyTimeout,
			IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
			ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn), ConnState: trackConnection,
			// The connection's window must cover the windows of all its streams. Otherwise a body that is waiting for
			// memory would block the other streams.
			HTTP2: &http.HTTP2Config{
				MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10,
				MaxReceiveBufferPerStream:     door.StreamWindow,
				MaxReceiveBufferPerConnection: (maxStreams + 1) * door.StreamWindow,
			},
		}
		s.doors = append(s.doors, d)
		go func() {
			if err := d.Serve(s.listeners[n]); !errors.Is(err, http.ErrServerClosed) {
				s.config.Log.Error("a door stopped serving", "error", err)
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
