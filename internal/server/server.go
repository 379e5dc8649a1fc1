// Package server builds a running Doorsill from its parts, and starts and stops them in order. It also owns the files
// in the data folder and the network listeners.
//
// Start reading at [Start] and [Server.Stop]. The file doors.go connects the services to the doors.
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
	"github.com/doorsill/doorsill/internal/store"
)

// Server is a running Doorsill.
type Server struct {
	// URLs has the URL of each door.
	URLs Doors
	// AdminToken is the content of admin.token, or "" if this data folder does not have the current token.
	AdminToken string
	// Notifier sends notifications, and reports the status of their destinations.
	Notifier *notify.Service

	config            Config
	options           release.Options
	mcpHandler        *mcp.Handler
	store             *store.Store
	releases          *active.Releases
	auth              *auth.Service
	history           *history.Monitor
	engine            *engine.Engine
	shadow            *shadow.Comparer
	metrics           *metrics.Metrics
	stopRecordService func()
	unlock            func() // nil unless the data folder is locked
	listeners         []net.Listener
	doors             []*http.Server
	keys              atomic.Pointer[signing.Keys]
	certificate       atomic.Pointer[tls.Certificate]
	closing           chan struct{} // closed when shutdown begins
	serving           bool          // set once the start has succeeded
	stopOnce          sync.Once
	probes            singleflight.Group
}

// Start starts a server, and returns once every door is open. If the release is invalid, the error is a list of
// diagnostics.
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Server{config: config, closing: make(chan struct{})}
	s.options = ReleaseOptions(mcpconnector.Options{Environ: config.Environ, Log: config.Log})
	s.metrics, s.stopRecordService = metrics.New(config.Log), func() {}
	s.options.OverrideConnector = config.OverrideConnector
	s.options.Lenient = config.OverrideConnector != nil
	s.options.Upgrade = config.UpgradeFile
	s.options.Home, _ = filepath.Abs(filepath.Dir(config.Release)) // if this fails, paths stay as they are
	s.options.OnCall = func(name string, outcome connector.Outcome, took time.Duration) {
		s.metrics.ObserveCall(name, outcome.Delivery, took)
		s.engine.RecordCall(name, outcome, took)
	}
	s.mcpHandler = &mcp.Handler{Options: mcp.Options{
		Version: cmp.Or(config.Version, "unknown"), Hold: cmp.Or(config.Hold, mcp.DefaultHold), Log: config.Log,
		Approve: mcp.ApproveByID,
		Page:    func(intent string) string { return s.ConsoleURL() + auth.IntentPath(intent) },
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
	r, loadErr := release.Load(s.config.Release, s.options)
	if loadErr != nil && !s.databaseExists(ctx) { // an existing database may hold a release that needs no file
		return loadErr
	}
	if err := s.lockDataDir(ctx); err != nil {
		return err
	}
	// Listen before opening the store, so that a second server on the same ports fails without changing it.
	if err := s.listen(ctx); err != nil {
		return err
	}
	db, err := OpenStore(ctx, s.config.Data, s.config.Database)
	if err != nil {
		return err
	}
	s.metrics.Watch(db)
	s.store = db
	s.releases = active.New(db, s.options, s.config.Log)
	s.history, err = history.Open(ctx, db, s.releases, s.config.Log, s.config.Data,
		cmp.Or(s.config.Database, filepath.Join(s.config.Data, DatabaseFile)))
	if err != nil {
		return err
	}
	s.auth = auth.New(db, s.releases, s.config.Log)
	s.shadow = shadow.Start(db, s.releases, s.config.Log)
	s.engine = engine.New(engine.Config{
		Store: db, Releases: s.releases, Log: s.config.Log,
		Keys: s.signingKeys, Delegator: s.auth.DelegateToRemoteAgent, Shadow: s.shadow,
	})
	s.Notifier = notify.New(db, s.releases, s.config.Log, s.ConsoleURL, s.metrics.CountNotifications)
	if err := s.activate(ctx, r, loadErr); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		s.history.Start, s.bootstrapAdmin, s.auth.RevokeOrphanedGrants, s.logHalts,
	} {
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
	recordService := s.startRecordService()
	s.serve(s.handlers(recordService))
	return nil
}

func (s *Server) logHalts(ctx context.Context) error {
	all, err := s.engine.Halts(ctx)
	for _, h := range all.Halts {
		s.config.Log.Warn("sending is halted until doorsill resume", "connector", h.Connector, "by", h.By, "note", h.Note)
	}
	return err
}

// startRecordService starts the record's background work, and the monitor for lost history.
func (s *Server) startRecordService() *record.Service {
	service := record.New(record.Config{
		Store: s.store, Releases: s.releases, Log: s.config.Log, Keys: s.signingKeys, Draining: s.closing,
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { service.Run(ctx) })
	running.Go(func() { s.history.Run(ctx) })
	s.stopRecordService = func() {
		cancel()
		running.Wait()
	}
	return service
}

// Stop shuts the server down. It stops accepting requests, lets sends in progress finish until ctx ends, and answers
// waiting requests with what is known by then. Only the first call has any effect.
func (s *Server) Stop(ctx context.Context) (err error) {
	s.stopOnce.Do(func() {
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
		s.mcpHandler.Close()
		closing.Wait()
		for _, d := range s.doors {
			_ = d.Close()
		}
		for _, listener := range s.listeners[len(s.doors):] {
			_ = listener.Close()
		}
		s.shadow.Stop()
		s.stopRecordService()
		if s.history != nil {
			err = s.history.Stop(context.WithoutCancel(ctx))
		}
		if s.releases != nil {
			s.releases.Close()
			err = errors.Join(err, s.store.Close())
		}
		if s.unlock != nil {
			s.unlock()
		}
	})
	return err
}
