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

	"github.com/doorsill/doorsill/internal/metrics"
	"github.com/doorsill/doorsill/internal/record"

	"github.com/doorsill/doorsill/internal/admit"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/a2a"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/connector/hook"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	mcpconnector "github.com/doorsill/doorsill/internal/connector/mcp"
	sqlconnector "github.com/doorsill/doorsill/internal/connector/sql"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/dispatch"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/agent"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/door/operator"
	"github.com/doorsill/doorsill/internal/door/worker"
	"github.com/doorsill/doorsill/internal/notify"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/rollout"
	"github.com/doorsill/doorsill/internal/schedule"
	"github.com/doorsill/doorsill/internal/shadow"
	"github.com/doorsill/doorsill/internal/signing"
)

// DefaultRate is how many requests a second one credential may make.
const DefaultRate = 5000

// Config is what a server is started with.
type Config struct {
	// Release is the path of doorsill.yaml, and Data that of the data folder.
	Release, Data string
	// Database is a postgres:// URL, or empty for SQLite in the data folder.
	Database string
	// SigningKey is the path of the key file, or empty for the one in the data folder.
	SigningKey string
	// Listen has the address of each door. Port 0 takes any that is free.
	Listen Doors
	// TLSCert and TLSKey are PEM files. With them, every door speaks HTTPS.
	TLSCert, TLSKey string
	Rate            int
	// Hold is how long a call at /mcp waits for its intent to close.
	Hold time.Duration
	// Lend is that of [release.Options]. With it, a missing variable closes only its own connector.
	Lend func(file, name string) connector.Connector
	// Environ is what the release sees as env.
	Environ []string
	Version string
	Log     *slog.Logger
}

// Doors has a value for each door.
type Doors struct {
	Agent    string `json:"agent"`
	Worker   string `json:"worker"`
	Operator string `json:"operator"`
	// Metrics serves /metrics to anyone. Unless it is given an address, it is not opened.
	Metrics string `json:"metrics,omitempty"`
}

// ReleaseOptions loads a release with the built-in kinds of connector.
func ReleaseOptions(children mcpconnector.Options) release.Options {
	return release.Options{Kinds: []*connector.Kind{httpconnector.Kind, mcpconnector.New(children), a2a.Kind, sqlconnector.Kind, git.New(children.Log), command.Kind, external.Kind}, Hooks: hook.Kinds, Environ: children.Environ}
}

// Server is a running Doorsill.
type Server struct {
	// URLs says where each door is.
	URLs Doors
	// AdminToken is the content of admin.token, if this data folder has the right one.
	AdminToken string
	// Notifier sends the notifications, and says how their destinations stand.
	Notifier *notify.Notifier

	config      Config
	options     release.Options
	tools       *mcp.Handler
	deployment  *deployment.Deployment
	scheduler   *schedule.Scheduler
	shadow      *shadow.Shadow
	metrics     *metrics.Metrics
	stopKeeper  func()
	unlock      func() // nil unless it holds the data folder
	listeners   []net.Listener
	doors       []*http.Server
	keys        atomic.Pointer[signing.Keys]
	certificate atomic.Pointer[tls.Certificate]
	closing     chan struct{} // closed when a stop begins
	draining    chan struct{} // closed when its sends have ended
	stop        sync.Once
}

// Start returns once every door is open. A faulty release is [source.Faults].
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Server{config: config, closing: make(chan struct{}), draining: make(chan struct{})}
	s.options = ReleaseOptions(mcpconnector.Options{Environ: config.Environ, Log: config.Log})
	s.metrics, s.stopKeeper = metrics.New(config.Log), func() {}
	s.options.Lend, s.options.Lenient = config.Lend, config.Lend != nil
	s.options.Home, _ = filepath.Abs(filepath.Dir(config.Release)) // without a working folder, the paths stay as they are
	s.options.Called = func(name string, outcome connector.Outcome, took time.Duration) {
		s.metrics.Called(name, outcome.Delivery, took)
		s.deployment.Health.Called(name, outcome, took)
	}
	s.tools = &mcp.Handler{Options: mcp.Options{
		Version: cmp.Or(config.Version, "unknown"), Hold: cmp.Or(config.Hold, mcp.DefaultHold), Log: config.Log, Approve: mcp.ApproveByID,
		Page: func(intent string) string { return s.ConsoleURL() + authority.IntentPage(intent) },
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
	if unread != nil && !s.hasRecord(ctx) { // which could have a release that needs no file
		return unread
	}
	if err := s.claim(ctx); err != nil {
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
	s.deployment = &deployment.Deployment{Store: db, Options: s.options, Log: s.config.Log}
	s.deployment.Delegator = authority.Authority{Deployment: s.deployment}.Lend
	s.Notifier = notify.New(s.deployment, s.ConsoleURL, s.metrics.Notified)
	activate := func(ctx context.Context) error { return s.activate(ctx, r, unread) }
	for _, step := range []func(context.Context) error{activate, s.deployment.Recover, s.bootstrap, s.warnOfHalts} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.announce(); err != nil {
		return err
	}
	s.scheduler = schedule.Start(s.deployment)
	s.Notifier.Start()
	s.shadow = shadow.Start(s.deployment)
	s.serve()
	return nil
}

// activate takes up the signing keys and a release, both or neither. That is the one
// which the file gave, or failed to give, unless a person has activated another.
func (s *Server) activate(ctx context.Context, r *release.Release, unread error) error {
	keys, err := s.loadKeys(ctx)
	if err == nil {
		err = s.deployment.Configure(ctx, r, unread)
	} else if r != nil {
		r.Close()
	}
	if err == nil {
		s.keys.Store(&keys)
	}
	return err
}

// Reload reads the release, the certificate and the signing keys again, and
// gives the digest of the release. After an error, all three are as they were.
func (s *Server) Reload(ctx context.Context) (string, error) {
	certificate, err := s.loadCertificate()
	if err == nil {
		r, unread := release.Load(s.config.Release, s.options)
		err = s.activate(ctx, r, unread)
	}
	if err == nil {
		s.certificate.Store(certificate)
		s.changed(ctx)
	}
	return s.deployment.Current().Digest, err
}

// changed tells those who wait that another release may govern.
func (s *Server) changed(ctx context.Context) {
	s.Notifier.Wake()
	s.tools.Refresh(context.WithoutCancel(ctx))
}

func (s *Server) warnOfHalts(ctx context.Context) error {
	all, err := s.deployment.Halts(ctx)
	for _, h := range all.Halts {
		s.config.Log.Warn("sending is halted until doorsill resume", "connector", h.Connector, "by", h.By, "note", h.Note)
	}
	return err
}

func (s *Server) serve() {
	auth := authority.NewSentry(authority.Authority{Deployment: s.deployment}, s.ConsoleURL)
	admitter := admit.Admitter{Deployment: s.deployment, Reserve: s.scheduler.Reserve, Draining: s.draining, Shadow: s.shadow}
	leases := &dispatch.Leases{Deployment: s.deployment, Keys: func() signing.Keys { return *s.keys.Load() }, Draining: s.closing}
	config := door.Config{Version: s.tools.Version, Rate: cmp.Or(s.config.Rate, DefaultRate), Log: s.config.Log, Ready: s.deployment.Follow}
	keeper, scraped := s.keep(leases.Keys), http.NewServeMux()
	releases := rollout.New(s.deployment, leases.Keys, s.shadow, s.changed)
	scraped.Handle("GET /metrics", s.metrics)
	handlers := []http.Handler{agent.New(config, admitter, auth, s.tools), worker.New(config, leases, auth), operator.New(config, admitter, auth, keeper, releases, s.Notifier, s.metrics), scraped}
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

// keep starts the keeper of the log.
func (s *Server) keep(keys func() signing.Keys) *record.Keeper {
	keeper, ended := &record.Keeper{Deployment: s.deployment, Keys: keys, Draining: s.closing}, make(chan struct{})
	ctx, cancel := context.WithCancel(context.Background())
	go func() { keeper.Run(ctx); close(ended) }()
	s.stopKeeper = func() { cancel(); <-ended }
	return keeper
}

// Stop takes no more requests, lets the sends under way finish until ctx ends,
// and answers those who wait with what is known by then.
func (s *Server) Stop(ctx context.Context) (err error) {
	s.stop.Do(func() {
		close(s.closing)
		if s.scheduler != nil {
			s.withdraw()
		}
		var closing sync.WaitGroup
		for _, d := range s.doors {
			closing.Go(func() { _ = d.Shutdown(ctx) })
		}
		if s.scheduler != nil {
			closing.Go(func() { s.Notifier.Stop(ctx) })
			s.scheduler.Stop(ctx)
		}
		close(s.draining)
		s.tools.Close()
		closing.Wait()
		for _, d := range s.doors {
			_ = d.Close()
		}
		for _, listener := range s.listeners[len(s.doors):] {
			_ = listener.Close()
		}
		s.shadow.Stop()
		if s.stopKeeper(); s.deployment != nil {
			s.deployment.Close()
			err = s.deployment.Store.Close()
		}
		if s.unlock != nil {
			s.unlock()
		}
	})
	return err
}
