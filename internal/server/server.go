// Package server wires the parts together, and starts and stops them in order.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/admit"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/external"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/agent"
	"github.com/doorsill/doorsill/internal/door/operator"
	"github.com/doorsill/doorsill/internal/door/worker"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/schedule"
	"github.com/doorsill/doorsill/internal/store"
)

// DefaultRate is how many requests a second one credential may make.
const DefaultRate = 5000

// Config is what a server is started with.
type Config struct {
	// Release is the path of doorsill.yaml, and Data that of the data folder.
	Release, Data string
	// Listen has the address of each door. Port 0 takes any that is free.
	Listen Doors
	// TLSCert and TLSKey are PEM files. With them, every door speaks HTTPS.
	TLSCert, TLSKey string
	Rate            int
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
}

// ReleaseOptions loads a release with the built-in kinds of connector.
func ReleaseOptions(environ []string) release.Options {
	return release.Options{Kinds: []*connector.Kind{httpconnector.Kind, external.Kind}, Environ: environ}
}

// Server is a running Doorsill.
type Server struct {
	// URLs says where each door is.
	URLs Doors
	// AdminToken is the content of admin.token.
	AdminToken string

	config     Config
	deployment *deployment.Deployment
	scheduler  *schedule.Scheduler
	listeners  []net.Listener
	doors      []*http.Server
	draining   chan struct{}
	stop       sync.Once
}

// Start returns once every door is open. A faulty release is [source.Faults].
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	s := &Server{config: config, draining: make(chan struct{})}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop(ctx))
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	options := ReleaseOptions(s.config.Environ)
	r, err := release.Load(s.config.Release, options)
	if err != nil {
		return err
	}
	for _, warning := range r.Warnings {
		s.config.Log.Warn(warning.String())
	}
	// A second server on the same ports must fail before it has changed the store.
	if err := s.listen(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(s.config.Data, 0o700); err != nil {
		return err
	}
	db, err := store.OpenSQLite(ctx, filepath.Join(s.config.Data, DatabaseFile))
	if err != nil {
		return err
	}
	s.deployment = &deployment.Deployment{Store: db, Options: options, Log: s.config.Log}
	if err := s.deployment.Activate(ctx, r); err != nil {
		return err
	}
	if s.AdminToken, err = adminToken(s.config.Data); err != nil {
		return err
	}
	if err := (authority.Authority{Deployment: s.deployment}).Bootstrap(ctx, s.AdminToken); err != nil {
		return err
	}
	if err := s.announce(); err != nil {
		return err
	}
	s.scheduler = schedule.Start(s.deployment)
	s.serve()
	return nil
}

func (s *Server) listen(ctx context.Context) error {
	var secure *tls.Config
	if s.config.TLSCert != "" || s.config.TLSKey != "" {
		certificate, err := tls.LoadX509KeyPair(s.config.TLSCert, s.config.TLSKey)
		if err != nil {
			return fmt.Errorf("the TLS certificate and key cannot be read: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	}
	for _, d := range []struct {
		name, address string
		url           *string
	}{
		{"agent", s.config.Listen.Agent, &s.URLs.Agent},
		{"worker", s.config.Listen.Worker, &s.URLs.Worker},
		{"operator", s.config.Listen.Operator, &s.URLs.Operator},
	} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.address)
		if err != nil {
			return fmt.Errorf("the %s door cannot open: %w; choose another address with --%[1]s-addr", d.name, err)
		}
		bound := listener.Addr().(*net.TCPAddr)
		*d.url = url(d.address, bound, secure != nil)
		if secure != nil {
			listener = tls.NewListener(listener, secure)
		} else if !bound.IP.IsLoopback() {
			s.config.Log.Warn("tokens cross the network in the clear; use --tls-cert and --tls-key, or a proxy that ends TLS", "door", d.name)
		}
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

// url keeps the host as it was given, since a certificate may name it.
func url(address string, bound *net.TCPAddr, secure bool) string {
	host, _, _ := net.SplitHostPort(address)
	if bound.IP.IsUnspecified() {
		host = "localhost"
	}
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, fmt.Sprint(bound.Port))
}

func (s *Server) serve() {
	auth := authority.Authority{Deployment: s.deployment}
	admitter := admit.Admitter{Deployment: s.deployment, Reserve: s.scheduler.Reserve, Draining: s.draining}
	config := door.Config{Version: cmp.Or(s.config.Version, "unknown"), Rate: cmp.Or(s.config.Rate, DefaultRate), Log: s.config.Log, Ready: s.ready}
	for n, handler := range []http.Handler{agent.New(config, admitter, auth), worker.New(config, auth), operator.New(config, admitter, auth)} {
		d := &http.Server{
			Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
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

func (s *Server) ready(ctx context.Context) error {
	return s.deployment.Store.View(ctx, func(tx *store.Tx) error { tx.ActiveRelease(); return nil })
}

// Stop takes no more requests, lets the sends under way finish until ctx ends,
// and answers those who wait with what is known by then.
func (s *Server) Stop(ctx context.Context) (err error) {
	s.stop.Do(func() {
		var closing sync.WaitGroup
		for _, d := range s.doors {
			closing.Go(func() { _ = d.Shutdown(ctx) })
		}
		if s.scheduler != nil {
			s.scheduler.Stop(ctx)
		}
		close(s.draining)
		closing.Wait()
		for _, d := range s.doors {
			_ = d.Close()
		}
		for _, listener := range s.listeners[len(s.doors):] {
			_ = listener.Close()
		}
		if s.deployment != nil {
			s.deployment.Close()
			err = s.deployment.Store.Close()
		}
	})
	return err
}
