package local

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
)

const carryMethod = "Carrier.Carry"

// Call is one call on a line. Both ends have the same clock.
type Call struct {
	Request  []byte
	Deadline time.Time

	Traceparent, Tracestate string
}

// Carrier is a wrap's end of its line. It makes the calls that the background server orders.
type Carrier struct {
	connector atomic.Pointer[release.Connector]
	underWay  atomic.Int64
	last      atomic.Int64 // when a call last ended
}

// Carry makes one call, and gives its outcome.
func (c *Carrier) Carry(call Call, outcome *[]byte) error {
	c.underWay.Add(1)
	defer func() { c.last.Store(time.Now().UnixNano()); c.underWay.Add(-1) }()
	var request canon.Object
	if err := canon.Decode(call.Request, &request); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(tracing.Under(context.Background(), call.Traceparent, call.Tracestate), call.Deadline)
	defer cancel()
	*outcome = canon.Encode(outbound.Do(ctx, c.connector.Load(), request))
	return nil
}

// drain waits for a send that is under way, and for the readback that follows it.
func (c *Carrier) drain() {
	const lull = 200 * time.Millisecond
	busy := func() bool { return c.underWay.Load() > 0 || time.Since(time.Unix(0, c.last.Load())) < lull }
	for over := time.Now().Add(server.StopTimeout); busy() && time.Now().Before(over); {
		time.Sleep(lull / 10)
	}
}
