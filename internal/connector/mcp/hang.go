package mcp

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// hangTimeout is how long an otherwise idle server may leave a probe unanswered before it is restarted.
var hangTimeout = 10 * time.Second

// hangDetector distinguishes a server that has hung from one that is busy.
type hangDetector struct {
	probing atomic.Bool
	results atomic.Int64 // counts the server's successful responses

	mu      sync.Mutex
	pending *sync.WaitGroup // the requests since the last probe
}

func (w *hangDetector) enter() (leave func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending == nil {
		w.pending = new(sync.WaitGroup)
	}
	w.pending.Add(1)
	return w.pending.Done
}

// takePending returns a wait group for the requests so far. Later requests are not added to it.
func (w *hangDetector) takePending() (requests *sync.WaitGroup) {
	w.mu.Lock()
	defer w.mu.Unlock()
	requests, w.pending = w.pending, new(sync.WaitGroup)
	return requests
}

// abandon cancels a request whose caller gave up, and then probes the server.
func (s *session) abandon(id jsonrpc.ID, left bool) {
	if left && !s.statelessHTTP() {
		ctx, cancel := context.WithTimeout(s.ctx, gracePeriod)
		params := canon.Encode(map[string]any{"requestId": id.Raw()})
		s.transport.send(ctx, &jsonrpc.Request{Method: "notifications/cancelled", Params: params})
		cancel()
	}
	alreadyProbing := s.hang.probing.Swap(true)
	if !alreadyProbing {
		s.probe()
		s.hang.probing.Store(false)
	}
}

// probe ends the session unless the server responds to something. A server that handles one request at a time may be
// busy with requests that came before the probe, but not with later ones, so the timeout starts once the earlier ones
// have finished.
func (s *session) probe() {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	earlier := s.hang.takePending()
	results := s.hang.results.Load()
	answered := make(chan rpcResult, 1)
	go func() { answered <- s.transport.send(ctx, s.newRequest("tools/list", canon.Object{})) }()
	earlier.Wait()
	select {
	case <-answered:
	case <-time.After(hangTimeout):
		if s.hang.results.Load() == results {
			s.cancel()
		}
	}
}
