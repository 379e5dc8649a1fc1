package local

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/hashicorp/yamux"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
)

// router runs in the background server, and picks the attached wrap that executes each call.
type router struct {
	// lookUpGrant must be set before the first wrap attaches.
	lookUpGrant func(ctx context.Context, id string) (*kernel.Grant, error)

	mu    sync.Mutex
	peers []*peer
}

// peer is an attached wrap.
type peer struct {
	hello
	session *yamux.Session
}

func (r *router) add(p *peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers = append(r.peers, p)
}

// byName returns the wraps of a name that are still connected.
func (r *router) byName(name string) []*peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers = slices.DeleteFunc(r.peers, func(p *peer) bool { return p.session.IsClosed() })
	return slices.DeleteFunc(slices.Clone(r.peers), func(p *peer) bool { return p.Name != name })
}

// byDir returns a wrap of the name, preferring one that runs in dir. It returns nil if there is none.
func (r *router) byDir(name, dir string) *peer {
	peers := r.byName(name)
	if len(peers) == 0 {
		return nil
	}
	i := slices.IndexFunc(peers, func(p *peer) bool { return p.Dir == dir })
	return peers[max(i, 0)]
}

// byGrant returns the wrap that holds a grant. If that wrap has exited, another may replace it only
// if it runs the same upstream in the same window. It returns nil if there is none.
func (r *router) byGrant(ctx context.Context, name, grantID string) *peer {
	peers := r.byName(name)
	i := slices.IndexFunc(peers, func(p *peer) bool { return p.Grant == grantID || grantID == "" })
	if i < 0 && len(peers) > 0 {
		if grant, err := r.lookUpGrant(ctx, grantID); err == nil && grant != nil {
			i = slices.IndexFunc(peers, func(p *peer) bool { return p.isWorkloadOf(grant) })
		}
	}
	if i < 0 {
		return nil
	}
	return peers[i]
}

func (p *peer) isWorkloadOf(grant *kernel.Grant) bool {
	return p.Workload != "" && (grant.Workloads == nil ||
		slices.Contains(grant.Workloads, p.Workload) || slices.Contains(grant.Workloads, p.LegacyWorkload))
}

// remoteConnector is the background server's connector for one wrapped server.
type remoteConnector struct {
	router *router
	name   string
}

func (c remoteConnector) Close() {}

func (c remoteConnector) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return callPeer(ctx, c.router.byGrant(ctx, c.name, connector.GrantFrom(ctx)), c.name, request)
}

// callPeer has a wrap execute a call. If p is nil, the call is not sent. Any failure after that
// point is reported as unanswered, because the upstream may have received the call.
func callPeer(ctx context.Context, p *peer, name string, request canon.Object) (outcome connector.Outcome) {
	if p == nil || ctx.Err() != nil {
		return connector.UnsentLocally("the client that runs " + name + " is not open")
	}
	call := upstreamCall{Request: request}
	call.Deadline, _ = ctx.Deadline()
	call.Traceparent, call.Tracestate = tracing.Current(ctx)
	body := canon.Encode(call)
	answers := make(chan []byte, 1)
	go func() { answers <- p.roundTrip(body) }() // even the write blocks while a wrap is suspended
	select {
	case answer := <-answers:
		if err := ratelimit.Reserve(ctx, answer); err != nil {
			return connector.Outcome{Detail: err.Error(), LocalFailure: true}
		}
		if canon.Decode(answer, &outcome) != nil {
			return connector.Outcome{Detail: "the client closed before an answer", LocalFailure: true}
		}
		return outcome
	case <-ctx.Done():
		return connector.Outcome{Detail: "timed out"}
	}
}

// roundTrip sends a call on a new stream. If the connection fails, the answer is empty or truncated,
// and so is not valid JSON.
func (p *peer) roundTrip(call []byte) []byte {
	stream, err := p.session.Open()
	if err != nil {
		return nil
	}
	_, _ = stream.Write(call)
	_ = stream.Close() // closes only the sending half
	answer, _ := io.ReadAll(stream)
	return answer
}
