package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// loadCertificate reads the doors' certificate, if they have one.
func (s *Server) loadCertificate() (*tls.Certificate, error) {
	if s.config.TLSCert == "" && s.config.TLSKey == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.config.TLSCert, s.config.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("the TLS certificate and key cannot be read: %w", err)
	}
	return &certificate, nil
}

func (s *Server) listen(ctx context.Context) error {
	var secure *tls.Config
	if s.certificate.Load() != nil {
		secure = &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
			MinVersion:     tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		}
	}
	for _, d := range []struct {
		name, address string
		url           *string
	}{
		{identity.AgentDoor, s.config.Listen.Agent, &s.URLs.Agent},
		{identity.WorkerDoor, s.config.Listen.Worker, &s.URLs.Worker},
		{identity.OperatorDoor, s.config.Listen.Operator, &s.URLs.Operator},
		{"metrics", s.config.Listen.Metrics, &s.URLs.Metrics},
	} {
		if d.name == "metrics" && d.address == "" {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.address)
		if err != nil {
			return fmt.Errorf("the %s door cannot open: %w; choose another address with --%[1]s-addr", d.name, err)
		}
		bound := listener.Addr().(*net.TCPAddr)
		*d.url = doorURL(d.address, bound, secure != nil)
		listener = limitedListener{listener.(*net.TCPListener)}
		if secure != nil {
			listener = tls.NewListener(listener, s.requestClientCertificates(d.name, secure))
		} else if !bound.IP.IsLoopback() && d.name != "metrics" {
			s.config.Log.Warn("tokens cross the network in the clear; use --tls-cert and --tls-key, or a proxy that ends TLS", "door", d.name)
		}
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

// requestClientCertificates asks for a client's certificate only while the release has a trust domain.
// The handshake proves that the client holds its key; each request then has it verified.
func (s *Server) requestClientCertificates(door string, plain *tls.Config) *tls.Config {
	if door != identity.AgentDoor && door != identity.WorkerDoor { // a browser would prompt for one
		return plain
	}
	asking, either := plain.Clone(), plain.Clone()
	asking.ClientAuth = tls.RequestClientCert
	either.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		_ = s.deployment.Sync(hello.Context()) // a request says what is wrong, which a handshake cannot
		if s.deployment.Active().Identity.HasSPIFFE() {
			return asking, nil
		}
		return nil, nil
	}
	return either
}

// doorURL keeps the host as it was given, since a certificate may name it.
func doorURL(address string, bound *net.TCPAddr, secure bool) string {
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
