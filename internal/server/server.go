// Package server wires the parts together, and starts and stops them in order.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/doorsill/doorsill/internal/connector"
	mcpconnector "github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/shadow"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server/metrics"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/service/notify"
	"github.com/doorsill/doorsill/internal/service/record"
)

// Server is a running Doorsill.
type Server struct {
	// URLs says where each door is.
	URLs Doors
	// AdminToken is the content of admin.token, if this data folder has the right one.
	AdminToken string
	// Notifier sends the notifications, and says how their destinations stand.
	Notifier *notify.Service

	config      Config
	options     release.Options
	tools       *mcp.Handler
	deployment  *active.Releases
	auth        *auth.Service
	history     *history.Monitor
	engine      *engine.Engine
	shadow      *shadow.Comparer
	metrics     *metrics.Metrics
	stopKeeper  func()
	unlock      func() // nil unless it holds the data folder
	listeners   []net.Listener
	doors       []*http.Server
	keys        atomic.Pointer[signing.Keys]
	certificate atomic.Pointer[tls.Certificate]
	closing     chan struct{} // closed when a stop begins
	serving     bool          // set once the start has succeeded
	stop        sync.Once
	probes      singleflight.Group
}

// Start returns once every door is open. A faulty release is [source.Faults].
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Server{config: config, closing: make(chan struct{})}
	s.options = ReleaseOptions(mcpconnector.Options{Environ: config.Environ, Log: config.Log})
	s.metrics, s.stopKeeper = metrics.New(config.Log), func() {}
	s.options.OverrideConnector = config.OverrideConnector
	s.options.Lenient = config.OverrideConnector != nil
	s.options.Upgrade = config.UpgradeFile
	s.options.Home, _ = filepath.Abs(filepath.Dir(config.Release)) // without a working folder, the paths stay as they are
	s.options.OnCall = func(name string, outcome connector.Outcome, took time.Duration) {
		s.metrics.ObserveCall(name, outcome.Delivery, took)
		s.engine.RecordCall(name, outcome, took)
	}
	s.tools = &mcp.Handler{Options: mcp.Options{
		Version: cmp.Or(config.Version, "unknown"), Hold: cmp.Or(config.Hold, mcp.DefaultHold), Log: config.Log, Approve: mcp.ApproveByID,
		Page: func(intent string) string { return s.ConsoleURL() + auth.IntentPath(intent) },
	}}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop(ctx))
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	certificate, err := s.loadCertificate()
	if err != nil {
		return err
	}
	s.certificate.Store(certificate)
	r, unread := release.Load(s.config.Release, s.options)
	if unread != nil && !s.databaseExists(ctx) { // which could have a release that needs no file
		return unread
	}
	if err := s.lockDataDir(ctx); err != nil {
		return err
	}
	// A second server on the same ports must fail before it has changed the store.
	if err := s.listen(ctx); err != nil {
		return err
	}
	db, err := OpenStore(ctx, s.config.Data, s.config.Database)
	if err != nil {
		return err
	}
	s.metrics.Watch(db)
	s.deployment = &active.Releases{Store: db, Options: s.options, Log: s.config.Log}
	s.history, err = history.Open(ctx, s.deployment, s.config.Data, cmp.Or(s.config.Database, filepath.Join(s.config.Data, DatabaseFile)))
	if err != nil {
		return err
	}
	s.auth = auth.New(db, s.deployment, s.config.Log)
	s.shadow = shadow.Start(db, s.deployment, s.config.Log)
	s.engine = engine.New(engine.Config{
		Store: db, Releases: s.deployment, Log: s.config.Log,
		Keys: s.signingKeys, Delegator: s.auth.DelegateToRemoteAgent, Shadow: s.shadow,
	})
	s.Notifier = notify.New(db, s.deployment, s.config.Log, s.ConsoleURL, s.metrics.CountNotifications)
	activate := func(ctx context.Context) error { return s.activate(ctx, r, unread) }
	for _, step := range []func(context.Context) error{activate, s.history.Start, s.bootstrapAdmin, s.auth.RevokeOrphanedGrants, s.logHalts} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.writeAddressFile(); err != nil {
		return err
	}
	db.SetPrecondition(s.history.CheckFiles)
	s.serving = true
	s.engine.Start()
	s.Notifier.Start()
	s.serve(s.handlers(s.keep()))
	return nil
}

func (s *Server) logHalts(ctx context.Context) error {
	all, err := s.engine.Halts(ctx)
	for _, h := range all.Halts {
		s.config.Log.Warn("sending is halted until doorsill resume", "connector", h.Connector, "by", h.By, "note", h.Note)
	}
	return err
}

// keep starts the keeper of the log, and the check for lost history.
func (s *Server) keep() *record.Service {
	keeper := record.New(record.Config{Store: s.deployment.Store, Releases: s.deployment, Log: s.config.Log, Keys: s.signingKeys, Draining: s.closing})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { keeper.Run(ctx) })
	running.Go(func() { s.history.Run(ctx) })
	s.stopKeeper = func() { cancel(); running.Wait() }
	return keeper
}

// Stop takes no more requests, lets the sends under way finish until ctx ends,
// and answers those who wait with what is known by then.
func (s *Server) Stop(ctx context.Context) (err error) {
	s.stop.Do(func() {
		close(s.closing)
		if s.serving {
			s.removeAddressFile()
		}
		var closing sync.WaitGroup
		for _, d := range s.doors {
			closing.Go(func() { _ = d.Shutdown(ctx) })
		}
		if s.serving {
			closing.Go(func() { s.Notifier.Stop(ctx) })
			s.engine.Stop(ctx)
		}
		s.tools.Close()
		closing.Wait()
		for _, d := range s.doors {
			_ = d.Close()
		}
		for _, listener := range s.listeners[len(s.doors):] {
			_ = listener.Close()
		}
		s.shadow.Stop()
		s.stopKeeper()
		if s.history != nil {
			err = s.history.Stop(context.WithoutCancel(ctx))
		}
		if s.deployment != nil {
			s.deployment.Close()
			err = errors.Join(err, s.deployment.Store.Close())
		}
		if s.unlock != nil {
			s.unlock()
		}
	})
	return err
}
