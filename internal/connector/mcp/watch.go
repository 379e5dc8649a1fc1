package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// hung is how long a server that nobody waits for may leave a probe unanswered before it is restarted.
var hung = 10 * time.Second

// watch tells a server that hangs from one that is busy.
type watch struct {
	probing atomic.Bool
	results atomic.Int64 // how many the server has given

	mu      sync.Mutex
	awaited *sync.WaitGroup // the requests since the last probe
}

func (w *watch) enter() (leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.awaited == nil {
		w.awaited = new(sync.WaitGroup)
	}
	w.awaited.Add(1)
	return w.awaited.Done
}

// earlier gives the requests so far, to which no later one is added.
func (w *watch) earlier() (requests *sync.WaitGroup) {
	w.mu.Lock()
	defer w.mu.Unlock()
	requests, w.awaited = w.awaited, new(sync.WaitGroup)
	return requests
}

// abandon follows a request that its caller gave up on.
func (s *session) abandon(id jsonrpc.ID, left bool) {
	if left && !s.statelessHTTP() {
		ctx, cancel := context.WithTimeout(s.life, grace)
		s.line.send(ctx, &jsonrpc.Request{Method: "notifications/cancelled", Params: canon.Encode(map[string]any{"requestId": id.Raw()})})
		cancel()
	}
	if s.watch.probing.CompareAndSwap(false, true) {
		s.probe()
		s.watch.probing.Store(false)
	}
}

// probe drops the session unless the server shows life. One that works on one
// request at a time may be busy with any that came before the probe, but with none after it.
func (s *session) probe() {
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	earlier, results, answered := s.watch.earlier(), s.watch.results.Load(), make(chan trip, 1)
	go func() { answered <- s.line.send(ctx, s.request("tools/list", canon.Object{})) }()
	earlier.Wait()
	select {
	case <-answered:
	case <-time.After(hung):
		if s.watch.results.Load() == results {
			s.drop()
		}
	}
}
