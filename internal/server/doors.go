package server

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/internal/admit"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/dispatch"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/agent"
	"github.com/doorsill/doorsill/internal/door/operator"
	"github.com/doorsill/doorsill/internal/door/worker"
	"github.com/doorsill/doorsill/internal/record"
	"github.com/doorsill/doorsill/internal/rollout"
)

// handlers makes the doors, in the order of their listeners.
func (s *Server) handlers(keeper *record.Keeper) []http.Handler {
	auth := authority.NewSentry(s.authority(), s.ConsoleURL)
	admitter := admit.Admitter{Deployment: s.deployment, Reserve: s.scheduler.Reserve, Draining: s.draining, Shadow: s.shadow}
	leases := &dispatch.Leases{Deployment: s.deployment, Keys: s.signingKeys, Draining: s.closing}
	releases := rollout.New(s.deployment, s.signingKeys, s.shadow, s.changed)
	config := door.Config{Version: s.tools.Version, Rate: cmp.Or(s.config.Rate, DefaultRate), Log: s.config.Log, Ready: s.deployment.Follow}
	scraped := http.NewServeMux()
	scraped.Handle("GET /metrics", s.metrics)
	return []http.Handler{
		agent.New(config, admitter, auth, s.tools),
		worker.New(config, leases, auth),
		operator.New(config, admitter, auth, keeper, releases, s.Notifier, s.metrics),
		scraped,
	}
}

// serve gives each listener its handler.
func (s *Server) serve(handlers []http.Handler) {
	for n, handler := range handlers[:len(s.listeners)] {
		d := &http.Server{
			// ReadTimeout bounds a body that never comes. It does not end a wait.
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
			ErrorLog: slog.NewLogLogger(s.config.Log.Handler(), slog.LevelWarn),
		}
		s.doors = append(s.doors, d)
		go func() {
			if err := d.Serve(s.listeners[n]); !errors.Is(err, http.ErrServerClosed) {
				s.config.Log.Error("a door has closed", "error", err)
			}
		}()
	}
}
