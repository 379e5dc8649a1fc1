package local

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
)

// upstreamCall is a connector call that the background server sends to a wrap on a new stream. The
// wrap answers with a [connector.Outcome]. Each side closes its half of the stream after writing.
type upstreamCall struct {
	Request canon.Object
	// Deadline can be absolute because both processes run on the same machine.
	Deadline time.Time

	Traceparent, Tracestate string
}

// executor runs in a wrap, and sends the background server's calls to the upstream.
type executor struct {
	connector atomic.Pointer[release.Connector]
	inFlight  atomic.Int64
	lastDone  atomic.Int64 // when the last call ended, in Unix nanoseconds
}

// serve executes the call on each incoming stream until the connection closes.
func (e *executor) serve(streams net.Listener) {
	for {
		stream, err := streams.Accept()
		if err != nil {
			return
		}
		go e.execute(stream)
	}
}

func (e *executor) execute(stream net.Conn) {
	e.inFlight.Add(1)
	defer func() {
		_ = stream.Close()
		e.lastDone.Store(time.Now().UnixNano())
		e.inFlight.Add(-1)
	}()
	var call upstreamCall
	body, err := io.ReadAll(stream)
	if err != nil || canon.Decode(body, &call) != nil {
		return
	}
	// The call does not depend on the connection, so losing the server does not interrupt a send.
	ctx := tracing.WithParent(context.Background(), call.Traceparent, call.Tracestate)
	ctx, cancel := context.WithDeadline(ctx, call.Deadline)
	defer cancel()
	outcome := outbound.Do(ctx, e.connector.Load(), call.Request)
	_, _ = stream.Write(canon.Encode(outcome)) // the server treats a lost outcome as unanswered
}

// drain waits for any send in flight, and for the readback that follows it.
func (e *executor) drain() {
	const quietPeriod = 200 * time.Millisecond
	deadline := time.Now().Add(server.StopTimeout)
	for time.Now().Before(deadline) {
		if e.inFlight.Load() == 0 && time.Since(time.Unix(0, e.lastDone.Load())) >= quietPeriod {
			return
		}
		time.Sleep(quietPeriod / 10)
	}
}
