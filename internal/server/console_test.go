package server

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
)

func TestConsoleURLPrefersLocalhost(t *testing.T) {
	naming := func(name string) *tls.Certificate {
		return &tls.Certificate{Leaf: &x509.Certificate{DNSNames: []string{name}}}
	}
	for _, c := range []struct {
		door, want  string
		certificate *tls.Certificate
	}{
		{"http://127.0.0.1:7413", "http://localhost:7413", nil},
		{"http://[::1]:7413", "http://localhost:7413", nil},
		{"http://127.0.0.2:7413", "http://127.0.0.2:7413", nil},
		{"http://o.example.com:7413", "http://o.example.com:7413", nil},
		{"https://127.0.0.1:7413", "https://localhost:7413", naming("localhost")},
		{"https://[::1]:7413", "https://[::1]:7413", naming("o.example.com")},
	} {
		if got := preferLocalhost(c.door, c.certificate); got != c.want {
			t.Errorf("%s: got %s, want %s", c.door, got, c.want)
		}
	}
}
