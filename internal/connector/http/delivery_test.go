package http

import (
	"context"
	"fmt"
	"net"
	nethttp "net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func TestHangUpOnWarmConnectionIsNeverReplayed(t *testing.T) {
	hangUp := func(w writer, r request) {
		if r.URL.Path == "/pay" {
			raw("")(w, r)
		}
	}
	for _, method := range methods {
		for _, body := range []string{"none", "json", "form"} {
			if method == "get" && body != "none" {
				continue
			}
			call := object{method: "/pay", "headers": object{"Idempotency-Key": "k"}}
			if body != "none" {
				call[body] = object{"amount": "5"}
			}
			t.Run(method+"/"+body, func(t *testing.T) {
				overBoth(t, hangUp, func(t *testing.T, s *target, c connector.Connector) {
					wantOK(t, do(c, object{"get": "/warm"}))
					connectortest.WantOutcome(t, do(c, call), connector.Unanswered, "the connection closed before an answer")
					equal(t, "requests", len(s.received()), 2)
					equal(t, "connections", s.connections.Load(), 1)
					equal(t, "transfer encodings", len(s.received()[1].TransferEncoding), 0)
				})
			})
		}
	}
}

func TestClosedIdleConnectionIsNotReused(t *testing.T) {
	overBoth(t, nil, func(t *testing.T, s *target, c connector.Connector) {
		for range 20 {
			wantOK(t, do(c, object{"post": "/pay"}))
			s.CloseClientConnections()
		}
		equal(t, "requests", len(s.received()), 20)
	})
}

func TestSurplusBytesAreNotTheNextAnswer(t *testing.T) {
	var held sync.Map
	t.Cleanup(func() {
		for conn := range held.Range {
			_ = conn.(net.Conn).Close()
		}
	})
	twice := func(w writer, _ request) {
		conn, _, _ := nethttp.NewResponseController(w).Hijack()
		held.Store(conn, nil)
		say(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.1 402 No\r\nContent-Length: 0\r\n\r\n")
	}
	overBoth(t, twice, func(t *testing.T, _ *target, c connector.Connector) {
		wantOK(t, do(c, object{"post": "/a"}))
		wantOK(t, do(c, object{"post": "/b"}))
	})
}

func TestRedirectIsAnAnswer(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		s := serve(t, func(w writer, r request) { nethttp.Redirect(w, r, "/elsewhere", status) })
		got := do(connect(t, object{"url": s.URL}), object{"post": "/pay", "json": true})
		connectortest.WantOutcome(t, got, connector.Answered, fmt.Sprint("HTTP ", status))
		equal(t, "ok", got.Result["ok"], any(false))
		equal(t, "requests", len(s.received()), 1)
	}
}

func TestRefusedConnection(t *testing.T) {
	s := serve(t, nil)
	c := connect(t, object{"url": s.URL})
	s.Close()
	connectortest.WantOutcome(t, do(c, object{"post": "/pay"}), connector.NotSent, "connection refused")
}

// stalled is a context whose deadline has passed but whose timer has not fired.
type stalled struct{ context.Context }

func (stalled) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestNothingStartsAfterTheContextEnds(t *testing.T) {
	overBoth(t, nil, func(t *testing.T, s *target, c connector.Connector) {
		wantOK(t, do(c, object{"get": "/warm"}))
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		connectortest.WantOutcome(t, c.Do(ctx, object{"post": "/pay"}), connector.NotSent, "cancelled")
		connectortest.WantOutcome(t, c.Do(stalled{t.Context()}, object{"post": "/pay"}), connector.NotSent, "timed out")
		wantOK(t, do(c, object{"get": "/after"}))
		equal(t, "requests", len(s.received()), 2)
		equal(t, "connections", s.connections.Load(), 1)
	})
}

func TestTimeoutAfterSendingIsDoubt(t *testing.T) {
	s := serve(t, func(_ writer, r request) { <-r.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	connectortest.WantOutcome(t, connect(t, object{"url": s.URL}).Do(ctx, object{"post": "/pay"}), connector.Unanswered, "timed out")
	equal(t, "requests", len(s.received()), 1)
}

// The timeouts vary so that they expire before, during and after the dial and the write.
func TestNotSentRequestNeverArrives(t *testing.T) {
	overBoth(t, nil, func(t *testing.T, s *target, c connector.Connector) {
		deliveries := map[string]connector.Delivery{}
		for i := range 600 {
			path := fmt.Sprint("/", i)
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%60*(i%60)*(i%60))*200)
			deliveries[path] = c.Do(ctx, object{"post": path}).Delivery
			cancel()
		}
		wantOK(t, do(c, object{"get": "/last"}))
		s.Close()
		seen := map[string]bool{}
		for _, r := range s.received() {
			if seen[r.URL.Path] || deliveries[r.URL.Path] == connector.NotSent {
				t.Errorf("%s arrived, though it was %v; twice: %v", r.URL.Path, deliveries[r.URL.Path], seen[r.URL.Path])
			}
			seen[r.URL.Path] = true
		}
	})
}

func TestAnswerBeforeTheWholeRequestIsRead(t *testing.T) {
	s := httptest.NewServer(nethttp.HandlerFunc(func(w writer, _ request) { w.WriteHeader(413) }))
	defer s.Close()
	got := do(connect(t, object{"url": s.URL}), object{"post": "/", "json": strings.Repeat("x", 16<<20)})
	connectortest.WantOutcome(t, got, connector.Answered, "HTTP 413")
}
