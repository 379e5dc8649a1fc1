package local

import (
	"context"
	"net/rpc"
	"slices"
	"sync"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
)

// switchboard has the line of each wrap that is running.
type switchboard struct {
	// grant finds a grant by its id. It is set before the first line is attached.
	grant func(context.Context, string) (*api.Grant, error)

	mu    sync.Mutex
	lines []*line
}

type line struct {
	hello
	*rpc.Client
}

func (s *switchboard) named(name string) []*line {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.lines), func(l *line) bool { return l.Name != name })
}

// in is a line of a name, from that directory if there is one.
func (s *switchboard) in(name, dir string) *line {
	lines := s.named(name)
	if len(lines) == 0 {
		return nil
	}
	return lines[max(slices.IndexFunc(lines, func(l *line) bool { return l.Dir == dir }), 0)]
}

// attach welcomes a wrap under the lock, so that its first call finds its line.
func (s *switchboard) attach(asked hello, c *conn, w welcome) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.send(w) != nil {
		return false
	}
	l := &line{hello: asked}
	c.ended = sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lines = slices.DeleteFunc(s.lines, func(other *line) bool { return other == l })
		_ = c.Close()
	})
	l.Client, s.lines = rpc.NewClient(c), append(s.lines, l)
	return true
}

// find is the line of a grant's own wrap. Once that has gone, another will do
// only if it runs the same upstream in the same window.
func (s *switchboard) find(ctx context.Context, name, grant string) *line {
	lines := s.named(name)
	i := slices.IndexFunc(lines, func(l *line) bool { return l.Grant == grant || grant == "" })
	if i < 0 && len(lines) > 0 {
		if g, _ := s.grant(ctx, grant); g != nil {
			i = slices.IndexFunc(lines, func(l *line) bool {
				return l.Workload != "" && (g.Workloads == nil || slices.Contains(g.Workloads, l.Workload) || slices.Contains(g.Workloads, l.FolderWorkload))
			})
		}
	}
	if i < 0 {
		return nil
	}
	return lines[i]
}

// exchange is the connector of one wrapped name, in the background server.
type exchange struct {
	*switchboard
	name string
}

func (e exchange) Close() {}

func (e exchange) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return e.find(ctx, e.name, connector.PartyFrom(ctx)).do(ctx, e.name, request)
}

// do makes a call on a line, which may be nil.
func (l *line) do(ctx context.Context, name string, request canon.Object) (outcome connector.Outcome) {
	if l == nil || ctx.Err() != nil {
		return connector.Outcome{Delivery: connector.NotSent, Detail: "the client that runs " + name + " is not open", LocalFailure: true}
	}
	var answer []byte
	call, done := Call{Request: canon.Bytes(request)}, make(chan error, 1)
	call.Deadline, _ = ctx.Deadline()
	call.Traceparent, call.Tracestate = tracing.Of(ctx)
	go func() { done <- l.Call(carryMethod, call, &answer) }() // a wrap that is suspended blocks even the write
	select {
	case err := <-done:
		if err := ratelimit.Reserve(ctx, answer); err != nil {
			return connector.Outcome{Detail: err.Error(), LocalFailure: true}
		}
		if err != nil || canon.Decode(answer, &outcome) != nil {
			return connector.Outcome{Detail: "the client closed before an answer", LocalFailure: true}
		}
		return outcome
	case <-ctx.Done():
		return connector.Outcome{Detail: "timed out"}
	}
}
