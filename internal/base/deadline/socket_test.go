package deadline_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/testkit/losstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lossy(t *testing.T) *losstest.Listener {
	losstest.NeedLinux(t)
	listener := losstest.Listen(t)
	listener.Drop(true)
	return listener
}

// send writes a request and leaves the connection open.
func send(ctx context.Context, t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	deadline.Arm(ctx, conn)
	_, err = io.WriteString(conn, "pay")
	check(t, err)
	return conn
}

// received stops dropping packets, and returns everything that then arrives on the listener's one connection.
func received(t *testing.T, listener *losstest.Listener) string {
	conn, err := listener.Accept()
	check(t, err)
	defer conn.Close()
	listener.Drop(false)
	listener.AwaitNothingInFlight(t)
	_, _ = io.WriteString(conn, "?") // a sender that has given up answers with a reset
	data, _ := io.ReadAll(conn)
	return string(data)
}

func TestKilledProcessSendsNothingMore(t *testing.T) {
	if address := os.Getenv("SEND_TO"); address != "" {
		send(t.Context(), t, address)
		time.Sleep(time.Minute)
		return
	}
	listener := lossy(t)
	sender := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	sender.Env = []string{"SEND_TO=" + listener.Addr().String()}
	check(t, sender.Start())
	listener.AwaitRetransmission(t)
	check(t, sender.Process.Kill())
	_ = sender.Wait()
	if got := received(t, listener); got != "" {
		t.Errorf("the target got %q", got)
	}
}

// This test never closes the connection, just as a frozen process would not.
func TestFrozenProcessSendsNothingAfterTheDeadline(t *testing.T) {
	listener := lossy(t)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	send(ctx, t, listener.Addr().String())
	listener.AwaitNothingInFlight(t)
	if got := received(t, listener); got != "" {
		t.Errorf("the target got %q", got)
	}
}

func TestDisarmedCloseDeliversPendingData(t *testing.T) {
	listener := lossy(t)
	conn := send(t.Context(), t, listener.Addr().String())
	deadline.Disarm(conn)
	deadline.Close(conn)
	if got := received(t, listener); got != "pay" {
		t.Errorf("the target got %q", got)
	}
}

// bank is a server that records each requested path. It blocks on /slow until the client disconnects.
type bank struct {
	*httptest.Server
	listener *losstest.Listener
	held     chan struct{}

	mu     sync.Mutex
	ledger []string
}

func newBank(t *testing.T, protocol string) *bank {
	losstest.NeedLinux(t)
	b := &bank{listener: losstest.Listen(t), held: make(chan struct{}, 2)}
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		b.mu.Lock()
		b.ledger = append(b.ledger, r.URL.Path)
		b.mu.Unlock()
		if r.URL.Path == "/slow" {
			b.held <- struct{}{}
			<-r.Context().Done()
		}
	})
	b.Server = &httptest.Server{Listener: b.listener, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	b.EnableHTTP2 = protocol == "h2"
	if protocol == "plain" {
		b.Start()
	} else {
		b.StartTLS()
	}
	t.Cleanup(b.Close)
	return b
}

func (b *bank) post(ctx context.Context, path string) error {
	request, _ := http.NewRequestWithContext(deadline.GuardHTTP(ctx, ctx), http.MethodPost, b.URL+path, strings.NewReader("{}"))
	request.Header.Set("Idempotency-Key", path) // this allows net/http to retry a POST
	response, err := b.Client().Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (b *bank) start(ctx context.Context, path string) <-chan error {
	result := make(chan error, 1)
	go func() { result <- b.post(ctx, path) }()
	return result
}

// lose makes a request whose packets are dropped until it has been cancelled.
func (b *bank) lose(t *testing.T, path string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	b.listener.Drop(true)
	result := b.start(ctx, path)
	b.listener.AwaitRetransmission(t)
	cancel()
	if <-result == nil {
		t.Error("a request that was lost got an answer")
	}
	b.listener.AwaitNothingInFlight(t)
	b.listener.Drop(false)
}

func (b *bank) want(t *testing.T, paths ...string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.ledger, paths) {
		t.Errorf("the ledger has %v, want %v", b.ledger, paths)
	}
}

func TestNetHTTPSendsNothingAfterItsContext(t *testing.T) {
	for _, protocol := range []string{"plain", "tls", "h2"} {
		t.Run(protocol, func(t *testing.T) {
			b := newBank(t, protocol)
			check(t, b.post(t.Context(), "/before"))
			b.lose(t, "/lost")
			check(t, b.post(t.Context(), "/after"))
			b.want(t, "/before", "/after")
		})
	}
}

func TestResetFailsOtherHTTP2CallsWithoutResendingThem(t *testing.T) {
	b := newBank(t, "h2")
	check(t, b.post(t.Context(), "/before"))
	other := b.start(t.Context(), "/slow")
	<-b.held
	b.lose(t, "/lost")
	if <-other == nil {
		t.Error("the other call was answered")
	}
	check(t, b.post(t.Context(), "/after"))
	b.want(t, "/before", "/slow", "/after")
}

func TestAnsweredCallDoesNotResetSharedConnection(t *testing.T) {
	b := newBank(t, "h2")
	first, endFirst := context.WithCancel(t.Context())
	check(t, b.post(first, "/first"))
	other := b.start(t.Context(), "/slow")
	<-b.held
	endFirst()
	check(t, b.post(t.Context(), "/next"))
	select {
	case err := <-other:
		t.Errorf("the other call ended: %v", err)
	default:
	}
}
