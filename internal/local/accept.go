package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/kernel"
)

// grantTTL is longer than any client runs. The token exists only in the memory of its wrap.
const grantTTL = 365 * 24 * time.Hour

func (b *backgroundServer) accept(ctx context.Context, listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(100 * time.Millisecond) // probably out of file descriptors
			continue
		}
		b.handlers.Go(func() { b.serveConn(ctx, newBufferedConn(socket)) })
	}
}

// serveConn performs the server's side of the handshake.
func (b *backgroundServer) serveConn(ctx context.Context, conn *bufferedConn) {
	var h hello
	_ = conn.SetReadDeadline(time.Now().Add(handshakeTimeout))
	line, err := conn.reader.ReadSlice('\n')
	if err != nil || canon.Decode(line, &h) != nil || !secretsEqual(h.Secret, b.address.ClientSecret) {
		_ = conn.Close()
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	_, _ = fmt.Fprintln(conn, b.address.ServerSecret)
	reply, err := b.handle(ctx, h)
	if err != nil {
		reply.Error = err.Error()
	}
	_ = conn.writeLine(reply) // if the client has gone, the connection is closed either way
	if err != nil || h.Op != opAttach {
		_ = conn.Close()
		return
	}

	// Register the wrap before serving its requests, so that its first call can be routed back to it.
	session, _ := yamux.Server(conn, yamuxConfig()) // fails only if the config is invalid
	h.Grant = reply.Grant
	b.router.add(&peer{h, session})
	accepting, cancel := context.WithCancel(context.Background())
	b.server.ServeAgentDoor(&streamListener{session, accepting, cancel})
}

// streamListener accepts a wrap's requests to the agent door. Closing it refuses new requests but
// keeps the connection open, because a stopping server still has sends and replies to finish.
type streamListener struct {
	*yamux.Session
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *streamListener) Accept() (net.Conn, error) {
	stream, err := l.AcceptStreamWithContext(l.ctx)
	if err != nil {
		return nil, net.ErrClosed
	}
	return stream, nil
}

func (l *streamListener) Close() error {
	l.cancel()
	go func() { _ = l.GoAway() }() // blocks while the wrap is suspended
	return nil
}

func (b *backgroundServer) handle(ctx context.Context, h hello) (reply helloReply, err error) {
	switch {
	case h.Op == opStop: // accepted from any version
		b.stop()
		<-b.stopped
	case h.Protocol < protocolVersion: // usually a wrap that was started before an upgrade
		err = errors.New("the background server is running a newer version of doorsill; " +
			"restart your MCP client, and check that its config runs the new version")
	case h.Protocol > protocolVersion:
		err = errors.New("the background server is running an older version of doorsill; run doorsill stop, and try again")
	case h.Op == opReload:
		err = b.reloadIfChanged(ctx, h.Name)
	case h.Op == opAbandon:
		err = b.server.Abandon(ctx, h.Grant, h.Intent, upstreamChanged)
	case h.Op == opDescribe:
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		reply.Outcome = callPeer(ctx, b.router.byDir(h.Name, h.Dir), h.Name, mcp.Describe())
		if reply.Outcome.LocalFailure {
			err = errors.New(reply.Outcome.Detail)
		}
	case h.Op == opAttach:
		if err := b.reloadIfChanged(ctx, h.Name); err != nil {
			return reply, err
		}
		return b.ensureGrant(ctx, h)
	}
	return reply, err
}

// ensureGrant issues a grant to a wrap that does not have one yet. The grant is not revoked when the
// wrap exits, because a client disconnect must not cancel its intents.
func (b *backgroundServer) ensureGrant(ctx context.Context, h hello) (helloReply, error) {
	if existing, err := b.server.Grant(ctx, h.Grant); existing != nil || err != nil {
		return helloReply{Grant: h.Grant}, err
	}
	terms := api.Terms{
		Requestor: h.Requestor, Agent: "agent:" + h.Name,
		Actions: []string{h.Name + ".*"}, Workloads: []string{kernel.InProcess},
	}
	if h.Workload != "" {
		terms.Workloads = append(terms.Workloads, h.Workload)
	}
	// Version 0.1.0 used one requestor for all windows. A retry must still find its intents.
	issued, err := b.server.IssueGrant(ctx, api.NewGrant{TTL: api.Duration(grantTTL), Terms: terms}, currentPerson())
	return helloReply{Grant: issued.ID, Token: issued.Token}, err
}
