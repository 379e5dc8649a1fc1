package http

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	nethttp "net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

type (
	object  = canon.Object
	writer  = nethttp.ResponseWriter
	request = *nethttp.Request
)

// target is a server that records every request that reaches it.
type target struct {
	*httptest.Server
	connections atomic.Int32
	mu          sync.Mutex
	ledger      []received
}

type received struct {
	request
	body string
}

func newTarget(t testing.TB, handle nethttp.HandlerFunc) *target {
	s := &target{}
	s.Server = httptest.NewUnstartedServer(nethttp.HandlerFunc(func(w writer, r request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.ledger = append(s.ledger, received{r, string(body)})
		s.mu.Unlock()
		if handle != nil {
			handle(w, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state nethttp.ConnState) {
		if state == nethttp.StateNew {
			s.connections.Add(1)
		}
	}
	t.Cleanup(s.Close)
	return s
}

func serve(t testing.TB, handle nethttp.HandlerFunc) *target {
	s := newTarget(t, handle)
	s.Start()
	return s
}

// overBoth runs a test over plain HTTP, and over TLS with a target that offers HTTP/2.
func overBoth(t *testing.T, handle nethttp.HandlerFunc, test func(*testing.T, *target, connector.Connector)) {
	t.Run("http", func(t *testing.T) {
		s := serve(t, handle)
		test(t, s, connect(t, object{"url": s.URL}))
	})
	t.Run("https", func(t *testing.T) {
		s := newTarget(t, handle)
		s.EnableHTTP2 = true
		s.StartTLS()
		test(t, s, connect(t, object{"url": s.URL, "tls": object{"ca": s.ca()}}))
	})
}

func (s *target) ca() string { return pemText("CERTIFICATE", s.Certificate().Raw) }

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (s *target) received() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// raw returns a handler that answers with exactly these bytes, and closes the connection.
func raw(text string) nethttp.HandlerFunc {
	return func(w writer, _ request) {
		conn, _, _ := nethttp.NewResponseController(w).Hijack()
		say(conn, text)
		_ = conn.Close()
	}
}

func say(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

func opened(t testing.TB, settings object) connector.Opened {
	t.Helper()
	var diags yamlfile.Diagnostics
	opened := Kind.Open(yamlfile.FromValue("test", settings, &diags))
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	t.Cleanup(opened.Connector.Close)
	return opened
}

func connect(t testing.TB, settings object) connector.Connector {
	t.Helper()
	return opened(t, settings).Connector
}

func do(c connector.Connector, call object) connector.Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return c.Do(ctx, call)
}

func wantOK(t *testing.T, got connector.Outcome) object {
	t.Helper()
	connectortest.WantOutcome(t, got, connector.Answered, "HTTP 200")
	return got.Result
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v; want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v; want one with %q", err, part)
	}
}

func parsed(t *testing.T, text string) object {
	t.Helper()
	value, err := canon.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value.(object)
}
