package store

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// maxPayload stays under the 8000 bytes that NOTIFY takes.
	maxPayload = 7000
	// lostAfter is how long a watcher goes without a signal before it looks anyway.
	lostAfter = 2 * time.Second
)

// relay carries signals between replicas. They travel after the commit and in
// batches, because a NOTIFY inside it would make all commits take turns. So one
// can be lost, which only delays its watcher.
type relay struct {
	config *pgx.ConnConfig
	hub    *signals
	name   string
	outbox chan string
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

func startRelay(config *pgx.ConnConfig, hub *signals) *relay {
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{config: config, hub: hub, name: rand.Text(), outbox: make(chan string, MaxWaiting), cancel: cancel}
	r.tasks.Go(func() { r.connected(ctx, `LISTEN doorsill`, r.receive) })
	r.tasks.Go(func() { r.connected(ctx, `SET synchronous_commit = off`, r.send) })
	r.tasks.Go(func() {
		for pause(ctx, lostAfter) {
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

// connected repeats step on a connection, and makes another whenever it fails.
func (r *relay) connected(ctx context.Context, setUp string, step func(context.Context, *pgx.Conn) error) {
	for ok := true; ok; ok = pause(ctx, time.Second/2) {
		c, err := pgx.ConnectConfig(ctx, r.config)
		if err != nil {
			continue // every transaction reports the outage
		}
		for _, err = c.Exec(ctx, setUp); err == nil; {
			err = step(ctx, c)
		}
		_ = c.Close(ctx)
	}
}

func (r *relay) receive(ctx context.Context, c *pgx.Conn) error {
	notification, err := c.WaitForNotification(ctx)
	if err == nil && !strings.HasPrefix(notification.Payload, r.name) {
		r.hub.send(strings.Fields(notification.Payload))
	}
	return err
}

func (r *relay) send(ctx context.Context, c *pgx.Conn) error {
	var payload strings.Builder
	select {
	case <-ctx.Done():
		return ctx.Err()
	case topic := <-r.outbox:
		payload.WriteString(r.name + " " + topic)
	}
	for len(r.outbox) > 0 && payload.Len() < maxPayload {
		payload.WriteString(" " + <-r.outbox)
	}
	_, err := c.Exec(ctx, `SELECT pg_notify('doorsill', $1)`, payload.String())
	return err
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
