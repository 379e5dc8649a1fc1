package mcp

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	nethttp "net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// odd returns a hook that handles the calls of the tool "odd".
func odd(handle func(writer, message)) func(writer, message) bool {
	return func(w writer, m message) bool {
		if m.Params.Name == "odd" {
			handle(w, m)
		}
		return m.Params.Name == "odd"
	}
}

func TestHTTPErrorIsAnsweredAndNeverRetried(t *testing.T) {
	for _, revision := range []string{"old", "new"} {
		for _, status := range []int{301, 307, 308, 400, 401, 403, 404, 429, 500, 503} {
			s := serve(t, revision, false, odd(func(w writer, _ message) {
				w.Header().Set("Location", "/elsewhere")
				w.Header().Set("Retry-After", "7")
				w.Header().Set("WWW-Authenticate", "Bearer")
				w.WriteHeader(status)
			}))
			other, _ := s.begin(t, tool("wait"))
			got := s.do(tool("odd"))
			connectortest.WantOutcome(t, got, connector.Answered, fmt.Sprint("HTTP ", status))
			wantJSON(t, "result", pick(got.Result, "ok", "status"), fmt.Sprintf(`{"ok":false,"status":%d}`, status))
			equal(t, "Retry-After", got.RetryAfter, 7*time.Second)
			s.set("go on", "yes")
			wantOK(t, other())
			s.saw(t, "tools/call", 2)
		}
	}
}

func TestErrorThatComesWithAStatusIsKept(t *testing.T) {
	for status, code := range map[int]int{400: -32020, 503: -32000} {
		s := serve(t, "new", false, odd(func(w writer, _ message) {
			w.WriteHeader(status)
			say(w, fmt.Sprintf(`{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"no"}}`, code))
		}))
		wantJSON(t, "result", pick(s.do(tool("odd")).Result, "code", "status", "text"), fmt.Sprintf(`{"code":%d,"status":%d,"text":"no"}`, code, status))
		s.saw(t, "tools/call", 1)
	}
}

func TestBrokenReplyLeavesOnlyItsOwnCallUnanswered(t *testing.T) {
	typed := func(w writer, kind, text string) { w.Header().Set("Content-Type", kind); say(w, text) }
	for name, handle := range map[string]func(writer, message){
		"hang-up":      func(writer, message) { panic(nethttp.ErrAbortHandler) },
		"cut stream":   func(w writer, _ message) { events(w, `data: {"jsonrpc"`); panic(nethttp.ErrAbortHandler) },
		"empty stream": func(w writer, _ message) { events(w, ": nothing\n\n") },
		"junk event":   func(w writer, _ message) { events(w, "data: junk\n\n") },
		"junk JSON":    func(w writer, _ message) { typed(w, "application/json", "{") },
		"a page":       func(w writer, _ message) { typed(w, "text/html", "Sign in") },
		"accepted":     func(w writer, _ message) { w.WriteHeader(nethttp.StatusAccepted) },
	} {
		for _, revision := range []string{"old", "new"} {
			t.Run(name+" "+revision, func(t *testing.T) {
				// With this header, net/http considers a POST safe to retry.
				s := serve(t, revision, false, odd(handle), object{"headers": object{"Idempotency-Key": "k"}})
				other, _ := s.begin(t, tool("wait"))
				wantOK(t, s.do(tool("echo")))
				if got := s.do(tool("odd")); got.Delivery != connector.Unanswered || got.Detail == "timed out" || strings.Contains(got.Detail, "127.0.0.1") {
					t.Errorf("got %+v", got)
				}
				s.set("go on", "yes")
				wantOK(t, other())
				s.saw(t, "tools/call", 3)
			})
		}
	}
}

func TestStreamIsResumedWithoutASecondCall(t *testing.T) {
	for _, forgotten := range []bool{false, true} {
		var call atomic.Value
		s := serve(t, "old", true, func(w writer, m message) bool {
			switch {
			case m.Method == "tools/call":
				call.Store(m)
				events(w, "id: 1\nretry: 1\ndata:\n\n")
			case forgotten:
				w.WriteHeader(nethttp.StatusBadRequest)
				say(w, call.Load().(message).reply(`"error":{"code":-32000,"message":"no such stream"}`))
			default:
				events(w, "id: 2\ndata: "+call.Load().(message).reply(textResult("late"))+"\n\n")
			}
			return true
		})
		if got := s.do(tool("echo")); forgotten {
			connectortest.WantOutcome(t, got, connector.Unanswered, "the stream broke, and cannot be resumed")
		} else {
			equal(t, "body", wantOK(t, got), any("late"))
		}
		s.saw(t, "tools/call", 1)
	}
}

func TestExpiredSessionIsReplacedWithoutASecondCall(t *testing.T) {
	s := serve(t, "old", false, nil)
	wantOK(t, s.do(tool("echo")))
	s.set("expired", "s1")
	connectortest.WantOutcome(t, s.do(tool("echo")), connector.Answered, "HTTP 404")
	s.saw(t, "tools/call", 2)
	wantOK(t, s.do(tool("echo")))

	// Here the tool listing discovers the expiry, so the call goes to a new session.
	s.set("expired", "s2")
	wantOK(t, s.do(object{"tool": "echo", "pin": echoPin}))
	s.saw(t, "tools/call", 4)
	s.saw(t, "initialize", 3)
	s.Close()
	s.saw(t, "DELETE", 1)
}

func TestCallIsNotRepeatedAfterIdleConnectionCloses(t *testing.T) {
	l := ledger(t.TempDir())
	server := listen(t, fake{l, "old"}.over(false, nil))
	s, answered := open(t, l, object{"url": server.URL, "headers": object{"Idempotency-Key": "k"}}), 1
	wantOK(t, s.do(tool("echo")))
	for range 20 {
		// The call may or may not see the close first.
		server.CloseClientConnections()
		if s.do(tool("echo")).Delivery == connector.Answered {
			answered++
		}
	}
	s.saw(t, "tools/call", answered)
	server.Close()
	connectortest.Await(t, patience, "a refusal", func() bool { return s.do(tool("echo")).Detail == "connection refused" })
	connectortest.WantOutcome(t, s.do(tool("echo")), connector.NotSent, "connection refused")
}

func TestEndlessStreamEndsAtMaxReply(t *testing.T) {
	for _, text := range []string{"x", "id: 1\ndata: " + changed + "\n\n", `data: {"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n\n"} {
		s := serve(t, "old", true, odd(func(w writer, _ message) {
			events(w, "")
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, text)
			}
		}), object{"max_reply": canon.Int(2000)})
		connectortest.WantOutcome(t, s.do(tool("odd")), connector.Unanswered, string(errTooLong))
		wantOK(t, s.do(tool("echo")))
	}
}

func TestTLSAndHeaders(t *testing.T) {
	l := ledger(t.TempDir())
	server := httptest.NewUnstartedServer(nethttp.HandlerFunc(func(w writer, r *nethttp.Request) {
		if r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(nethttp.StatusUnauthorized)
			return
		}
		fake{l, "old"}.over(true, nil)(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	url, trust := object{"url": server.URL}, object{"tls": object{"ca": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}}
	connectortest.WantOutcome(t, open(t, l, url).do(tool("echo")), connector.NotSent, "no session could be opened with the server: the target's certificate failed verification")
	connectortest.WantOutcome(t, open(t, l, url, trust).do(tool("echo")), connector.NotSent, "the server refused access; check the credentials in the connector's headers: HTTP 401")
	s := open(t, l, url, trust, object{"headers": object{"Authorization": "Bearer right"}})
	wantOK(t, s.do(tool("echo")))
	s.Close()
	s.saw(t, "DELETE", 1)
}

// lateContext has ended, but has not yet told the contexts and functions that wait for it.
type lateContext struct {
	context.Context
	ended *atomic.Bool
}

func (c lateContext) Err() error {
	if c.ended.Load() {
		return context.Canceled
	}
	return nil
}

func TestCancellationIsReportedEvenIfTheConnectionBreaksFirst(t *testing.T) {
	ctx := lateContext{context.Background(), new(atomic.Bool)}
	s := serve(t, "new", false, odd(func(writer, message) {
		ctx.ended.Store(true)
		panic(nethttp.ErrAbortHandler)
	}))
	connectortest.WantOutcome(t, s.Do(ctx, tool("odd")), connector.Unanswered, "cancelled")
}
