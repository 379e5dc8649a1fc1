package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// loadCertificate reads the TLS certificate. It returns nil if none is configured.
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
			return fmt.Errorf("cannot open the %s door: %w; choose another address with --%[1]s-addr", d.name, err)
		}
		bound := listener.Addr().(*net.TCPAddr)
		*d.url = doorURL(d.address, bound, secure != nil)
		listener = limitedListener{listener.(*net.TCPListener)}
		if secure != nil {
			listener = tls.NewListener(listener, s.requestClientCertificates(d.name, secure))
		} else if !bound.IP.IsLoopback() && d.name != "metrics" {
			s.config.Log.Warn("tokens are sent over the network unencrypted; use --tls-cert and --tls-key, or a TLS proxy",
				"door", d.name)
		}
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

// requestClientCertificates returns a TLS config that asks for a client certificate while the active release has a
// SPIFFE trust domain. The handshake only proves that the client has the certificate's key. The certificate itself is
// verified on each request.
func (s *Server) requestClientCertificates(door string, plain *tls.Config) *tls.Config {
	if door != identity.AgentDoor && door != identity.WorkerDoor { // a browser would prompt for one
		return plain
	}
	withClientCert, dynamic := plain.Clone(), plain.Clone()
	withClientCert.ClientAuth = tls.RequestClientCert
	dynamic.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		_ = s.releases.Sync(hello.Context()) // the request will report any error; a handshake cannot
		if s.releases.Active().Identity.HasSPIFFE() {
			return withClientCert, nil
		}
		return nil, nil
	}
	return dynamic
}

// doorURL returns a listener's URL. It keeps the configured host name, because the certificate may be for that name.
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
