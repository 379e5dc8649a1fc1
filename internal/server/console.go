package server

import (
	"crypto/tls"
	"net"
	"net/url"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// ConsoleURL returns the console's origin, for use in a browser.
func (s *Server) ConsoleURL() string {
	if public := s.releases.Active().Identity.URLs[identity.OperatorDoor]; public != "" {
		return public
	}
	return preferLocalhost(s.URLs.Operator, s.certificate.Load())
}

// preferLocalhost replaces a loopback address in a URL with localhost, because passkeys do not work on an IP address.
// It keeps the address if localhost would not reach it, as with 127.0.0.2, or if the certificate is not valid for
// localhost.
func preferLocalhost(door string, certificate *tls.Certificate) string {
	u, err := url.Parse(door)
	if err != nil {
		return door
	}
	ip := net.ParseIP(u.Hostname())
	if !ip.Equal(net.IPv4(127, 0, 0, 1)) && !ip.Equal(net.IPv6loopback) {
		return door
	}
	if certificate != nil && certificate.Leaf.VerifyHostname("localhost") != nil {
		return door
	}
	return u.Scheme + "://localhost:" + u.Port()
}
