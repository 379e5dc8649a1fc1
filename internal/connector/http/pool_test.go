package http

import (
	"io"
	"net"
	nethttp "net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
)

func TestConcurrentCallersKeepTheirConnections(t *testing.T) {
	const callers = 100
	var together sync.WaitGroup
	meet := func(w writer, r request) {
		together.Done()
		together.Wait()
	}
	s := serve(t, meet)
	c := connect(t, object{"url": s.URL})
	for range 3 {
		together.Add(callers)
		var round sync.WaitGroup
		for range callers {
			round.Go(func() { equal(t, "delivery", do(c, object{"post": "/"}).Delivery, connector.Answered) })
		}
		round.Wait()
	}
	equal(t, "connections", s.connections.Load(), callers)
}

func TestPoolClosesIdleAndSurplusConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pool
		heldFor := func(then func()) time.Duration {
			ours, theirs := net.Pipe()
			start := time.Now()
			p.put(&conn{socket: ours})
			then()
			_, _ = io.ReadAll(theirs)
			return time.Since(start)
		}
		equal(t, "an idle connection's life", heldFor(func() {}), idleTimeout)
		for range maxIdle {
			ours, _ := net.Pipe()
			p.put(&conn{socket: ours})
		}
		equal(t, "its life in a full pool", heldFor(func() {}), 0)
		p.take()
		equal(t, "its life when the pool closes", heldFor(p.close), 0)
		equal(t, "its life in a closed pool", heldFor(func() {}), 0)
	})
}

func BenchmarkPost(b *testing.B) {
	s := httptest.NewServer(nethttp.HandlerFunc(func(w writer, _ request) { say(w, `{"id":"pay_1"}`) }))
	defer s.Close()
	c := connect(b, object{"url": s.URL})
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if got := do(c, object{"post": "/payments", "json": object{"amount": "5"}}); got.Delivery != connector.Answered {
				b.Error(got.Detail)
			}
		}
	})
}
