package sql

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// askForPassword acts as PostgreSQL until it receives a password, and reports whether that came over TLS. With a nil
// config it offers no TLS.
func askForPassword(conn net.Conn, config *tls.Config, came chan<- string) {
	defer conn.Close()
	backend, how := pgproto3.NewBackend(conn, conn), "plain"
	message, err := backend.ReceiveStartupMessage()
	if _, asks := message.(*pgproto3.SSLRequest); asks {
		if config == nil {
			_, _ = io.WriteString(conn, "N")
			return
		}
		_, _ = io.WriteString(conn, "S")
		secured := tls.Server(conn, config)
		backend, how = pgproto3.NewBackend(secured, secured), "tls"
		_, err = backend.ReceiveStartupMessage()
	}
	if err != nil {
		return
	}
	backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	_ = backend.Flush()
	message, _ = backend.Receive()
	if _, is := message.(*pgproto3.PasswordMessage); is {
		came <- how
	}
	backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01"})
	_ = backend.Flush()
}

func TestRemoteServerCertificateIsVerified(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // its certificate is for example.com
	issuer.Close()
	certified := &tls.Config{Certificates: issuer.TLS.Certificates}
	root := filepath.Join(t.TempDir(), "root.pem")
	if err := os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	const unverified, noTLS = "the target's certificate failed verification", "the database does not offer TLS"
	for _, c := range []struct {
		host, options string
		offers        *tls.Config
		want          string
	}{
		{"example.com", "sslrootcert=ROOT", certified, "tls"},
		{"example.com", "sslmode=require&sslrootcert=ROOT", certified, "tls"},
		{"example.com", "", certified, unverified},
		{"example.com", "sslmode=require", certified, unverified},
		{"db.test", "sslrootcert=ROOT", certified, unverified},
		{"db.test", "sslmode=allow&sslrootcert=ROOT", certified, unverified},
		{"db.test", "sslmode=prefer&sslrootcert=ROOT", certified, unverified},
		{"db.test", "sslmode=require&sslrootcert=ROOT", certified, unverified},
		{"db.test", "sslmode=verify-ca&sslrootcert=ROOT", certified, "tls"},
		{"db.test", "", nil, noTLS},
		{"db.test", "sslmode=disable", nil, "plain"},
		{"localhost", "", nil, "plain"},
		{"127.0.0.1", "sslmode=require", certified, "tls"},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		came := make(chan string, 2)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				askForPassword(conn, c.offers, came)
			}
		}()
		url := fmt.Sprintf("postgres://app:sesame@%s:%d/shop?%s", c.host, listener.Addr().(*net.TCPAddr).Port, strings.ReplaceAll(c.options, "ROOT", root))
		opened := open(yamlfile.FromValue("", canon.Object{"url": url}, new(yamlfile.Diagnostics)), nil).Connector.(client)
		opened.database.(*postgres).config.ConnConfig.LookupFunc = func(context.Context, string) ([]string, error) { return []string{"127.0.0.1"}, nil }
		got := opened.Do(t.Context(), canon.Object{"query": "SELECT 1"}).Detail
		if len(came) > 0 {
			got = <-came
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s with %q: got %s, want %s", c.host, c.options, got, c.want)
		}
		opened.Close()
		_ = listener.Close()
	}
}
