package server

import (
	"crypto/tls"
	"net"
	"net/url"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// ConsoleURL is the origin at which a browser finds the console.
func (s *Server) ConsoleURL() string {
	if public := s.deployment.Active().Identity.URLs[identity.OperatorDoor]; public != "" {
		return public
	}
	return preferLocalhost(s.URLs.Operator, s.certificate.Load())
}

// preferLocalhost spells a loopback address as localhost, since a passkey cannot belong to an address.
// It does not where that name leads elsewhere, as for 127.0.0.2, or where the certificate lacks it.
func preferLocalhost(door string, certificate *tls.Certificate) string {
	u, err := url.Parse(door)
	if err != nil {
		return door
	}
	ip := net.ParseIP(u.Hostname())
	if !ip.Equal(net.IPv4(127, 0, 0, 1)) && !ip.Equal(net.IPv6loopback) || certificate != nil && certificate.Leaf.VerifyHostname("localhost") != nil {
		return door
	}
	return u.Scheme + "://localhost:" + u.Port()
}
