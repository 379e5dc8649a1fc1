package mcp

import (
	"context"
	"io"
	"log"
	"log/slog"
	"maps"
	nethttp "net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/schema"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
)

type (
	object = canon.Object
	writer = nethttp.ResponseWriter
)

// patience is the timeout for something that must happen. A passing test never waits this long.
const patience = 30 * time.Second

// roles lists the servers that the test binary can act as, when it is run as: binary play ROLE LEDGER.
var roles = map[string]func(ledger){
	"old":      func(l ledger) { fake{l, "old"}.run() },
	"new":      func(l ledger) { fake{l, "new"}.run() },
	"sdk old":  func(l ledger) { runSDK(l, "old") },
	"sdk new":  func(l ledger) { runSDK(l, "new") },
	"sdk dual": func(l ledger) { runSDK(l, "dual") },
	"crash":    func(ledger) { syscall.Exit(7) },
	"mute":     func(ledger) { _, _ = io.Copy(io.Discard, os.Stdin) },
}

func TestMain(m *testing.M) {
	if len(os.Args) > 3 && os.Args[1] == "play" {
		ledger(os.Args[3]).note("start")
		roles[os.Args[2]](ledger(os.Args[3]))
		ledger(os.Args[3]).note("end")
		syscall.Exit(0) // os.Exit waits a second for the race detector
	}
	hangTimeout = time.Second
	parallel.AtLeast(6)
	os.Exit(m.Run())
}

func command(role string, l ledger) []any {
	self, _ := os.Executable()
	return []any{self, "play", role, string(l)}
}

// target is a connector, with its server's ledger and the connector's log.
type target struct {
	connector.Connector
	ledger
	log *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func newKind(options Options) *connector.Kind {
	return New(options, Schemas{SortSets: schema.SortSets, Defaults: schema.Defaults})
}

func open(t *testing.T, l ledger, settings ...object) target {
	t.Helper()
	all, logs := object{}, new(logBuffer)
	for _, some := range settings {
		maps.Copy(all, some)
	}
	var diags yamlfile.Diagnostics
	opened := newKind(Options{Log: logs.logger()}).Open(yamlfile.FromValue(l.path("doorsill.yaml"), all, &diags))
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	t.Cleanup(opened.Connector.Close)
	return target{opened.Connector, l, logs}
}

func spawn(t *testing.T, role string, settings ...object) target {
	t.Helper()
	l := ledger(t.TempDir())
	return open(t, l, append(settings, object{"command": command(role, l)})...)
}

func listen(t *testing.T, handler nethttp.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func serve(t *testing.T, revision string, stream bool, hook func(writer, message) bool, settings ...object) target {
	t.Helper()
	l := ledger(t.TempDir())
	server := listen(t, fake{l, revision}.over(stream, hook))
	t.Cleanup(func() { l.set("go on", "yes") })
	return open(t, l, append(settings, object{"url": server.URL})...)
}

// everywhere runs a test on each revision, over each transport.
func everywhere(t *testing.T, test func(*testing.T, target), settings ...object) {
	for _, revision := range []string{"old", "new"} {
		t.Run(revision+" stdio", func(t *testing.T) { test(t, spawn(t, revision, settings...)) })
		t.Run(revision+" json", func(t *testing.T) { test(t, serve(t, revision, false, nil, settings...)) })
		t.Run(revision+" sse", func(t *testing.T) { test(t, serve(t, revision, true, nil, settings...)) })
	}
}

func tool(name string, arguments ...string) object {
	given := object{}
	for i := 0; i < len(arguments); i += 2 {
		given[arguments[i]] = arguments[i+1]
	}
	return object{"tool": name, "arguments": given}
}

type caller interface {
	Do(context.Context, object) connector.Outcome
}

func doWithin(span time.Duration, c caller, request object) connector.Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	return c.Do(ctx, request)
}

func (s target) do(request object) connector.Outcome { return doWithin(patience, s, request) }

func (s target) session() *session {
	u := s.Connector.(*handle).acquire()
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.current
}

// begin makes a call, and returns once the server has read it.
func (s target) begin(t *testing.T, request object) (outcome func() connector.Outcome, giveUp func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	done, before := make(chan connector.Outcome, 1), s.count("tools/call")
	go func() { done <- s.Do(ctx, request) }()
	s.await(t, "tools/call", before+1)
	return func() connector.Outcome { return <-done }, cancel
}

func (l ledger) await(t *testing.T, event string, n int) {
	t.Helper()
	connectortest.Await(t, patience, event, func() bool { return l.count(event) >= n })
}

func (l ledger) saw(t *testing.T, event string, n int) {
	t.Helper()
	equal(t, "the count of "+event, l.count(event), n)
}

func wantOK(t *testing.T, got connector.Outcome) (body any) {
	t.Helper()
	connectortest.WantOutcome(t, got, connector.Answered, "the server answered")
	equal(t, "ok", got.Result["ok"], any(true))
	return got.Result["body"]
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v; want %v", what, got, want)
	}
}

func wantJSON(t *testing.T, what string, got any, want string) {
	t.Helper()
	equal(t, what, string(canon.Bytes(got)), want)
}
