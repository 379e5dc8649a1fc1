package http

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func newCertificate(t *testing.T) (cert, key string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"client"}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	return pemText("CERTIFICATE", der), pemText("PRIVATE KEY", keyDER)
}

func TestUntrustedCertificate(t *testing.T) {
	s := newTarget(t, nil)
	s.StartTLS()
	other, _ := newCertificate(t)
	for _, settings := range []object{
		{"url": s.URL},
		{"url": s.URL, "tls": object{"ca": other}},
		{"url": strings.Replace(s.URL, "127.0.0.1", "localhost", 1), "tls": object{"ca": s.ca()}},
	} {
		connectortest.WantOutcome(t, do(connect(t, settings), object{"post": "/"}), connector.NotSent, "the target's certificate failed verification")
	}
	equal(t, "requests", len(s.received()), 0)
}

func TestHandshakeThatFailsOrStalls(t *testing.T) {
	plain := serve(t, nil)
	c := connect(t, object{"url": strings.Replace(plain.URL, "http", "https", 1)})
	connectortest.WantOutcome(t, do(c, object{"post": "/"}), connector.NotSent, "the TLS handshake failed")

	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	s := newTarget(t, nil)
	s.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		cancel()
		<-returned
		return nil, nil
	}}
	s.StartTLS()
	got := connect(t, object{"url": s.URL, "tls": object{"ca": s.ca()}}).Do(ctx, object{"post": "/"})
	close(returned)
	s.Close()
	connectortest.WantOutcome(t, got, connector.NotSent, "cancelled")
	equal(t, "requests", len(s.received()), 0)
}

func TestClientCertificate(t *testing.T) {
	cert, key := newCertificate(t)
	// TLS 1.3 refuses a client only after the client has finished its handshake.
	for version, refusal := range map[uint16]connector.Delivery{tls.VersionTLS12: connector.NotSent, tls.VersionTLS13: connector.Unanswered} {
		s := newTarget(t, nil)
		s.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(), MaxVersion: version}
		s.TLS.ClientCAs.AppendCertsFromPEM([]byte(cert))
		s.StartTLS()
		without := connect(t, object{"url": s.URL, "tls": object{"ca": s.ca()}})
		equal(t, "delivery", do(without, object{"post": "/"}).Delivery, refusal)
		with := connect(t, object{"url": s.URL, "tls": object{"ca": s.ca(), "cert": cert, "key": key}})
		wantOK(t, do(with, object{"post": "/"}))
		equal(t, "requests", len(s.received()), 1)
	}
}
