package store

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// maxPayload stays under the 8000 bytes that NOTIFY takes.
const maxPayload = 7000

// batchDelay is the pause after a batch, so that a busy replica does not run a transaction for each signal.
const batchDelay = 10 * time.Millisecond

// pollInterval is how often every watcher is woken, in case a signal was lost.
var pollInterval = 2 * time.Second

// relay carries signals between replicas, with NOTIFY. They are sent after the commit and in batches, because a NOTIFY
// inside the transaction would serialize all commits. So a signal can be lost, which only delays its watcher. Behind a
// pooler none is received, because LISTEN needs a session.
type relay struct {
	dialer *dialer
	hub    *signalHub
	name   string
	outbox chan string
	unsent string // the batch being sent, kept for a retry on the next connection
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

func startRelay(d *dialer, hub *signalHub) *relay {
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{dialer: d, hub: hub, name: rand.Text(), outbox: make(chan string, maxQueuedWrites), cancel: cancel}
	r.tasks.Go(func() { r.runWithReconnect(ctx, r.receive) })
	r.tasks.Go(func() { r.runWithReconnect(ctx, r.send) })
	r.tasks.Go(func() {
		for deadline.Sleep(ctx, pollInterval) {
			hub.sendAll()
		}
	})
	return r
}

func (r *relay) stop() {
	r.cancel()
	r.tasks.Wait()
}

func (r *relay) broadcast(topics []string) {
	for _, topic := range topics {
		select {
		case r.outbox <- topic:
		default:
		}
	}
}

// runWithReconnect runs work on a connection, and again on a new one after each failure, until work returns nil or ctx
// ends.
func (r *relay) runWithReconnect(ctx context.Context, work func(context.Context, *pgConn) error) {
	for ok := true; ok; ok = deadline.Sleep(ctx, time.Second/4) {
		c, err := r.dialer.connect(ctx)
		if err != nil { // not logged, because transactions report the outage
			continue
		}
		err = work(ctx, c)
		c.close()
		if err == nil {
			return
		}
	}
}

func (r *relay) receive(ctx context.Context, c *pgConn) error {
	if c.pooled {
		return nil
	}
	if _, err := c.Exec(ctx, `LISTEN doorsill`); err != nil {
		return err
	}
	r.hub.sendAll() // signals may have been missed while there was no connection
	for {
		notification, err := nextNotification(ctx, c)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(notification.Payload, r.name) {
			r.hub.send(strings.Fields(notification.Payload))
		}
	}
}

// nextNotification waits for a notification. It pings the server meanwhile, to tell a quiet connection from a dead one.
func nextNotification(ctx context.Context, c *pgConn) (*pgconn.Notification, error) {
	for {
		bounded, cancel := context.WithTimeout(ctx, timeouts.silence/2)
		notification, err := c.WaitForNotification(bounded)
		cancel()
		if !pgconn.Timeout(err) {
			return notification, err
		}
		if err := c.Ping(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *relay) send(ctx context.Context, c *pgConn) (err error) {
	for err == nil {
		again := r.unsent != ""
		if !again {
			r.unsent = r.nextBatch(ctx)
		}
		// A batch is retried only once, or one that can never be sent would block all others.
		_, err = c.Exec(ctx, `SELECT set_config('synchronous_commit', 'off', true), pg_notify('doorsill', $1)`, r.unsent)
		if err == nil || again {
			r.unsent = ""
		}
		if len(r.outbox) < maxPayload/64 {
			deadline.Sleep(ctx, batchDelay)
		}
	}
	return err
}

// nextBatch waits for a signal, and adds those that are queued behind it.
func (r *relay) nextBatch(ctx context.Context) string {
	var payload strings.Builder
	select {
	case <-ctx.Done():
	case topic := <-r.outbox:
		payload.WriteString(r.name + " " + topic)
	}
	for len(r.outbox) > 0 && payload.Len() < maxPayload {
		payload.WriteString(" " + <-r.outbox)
	}
	return payload.String()
}
