package store

import (
	"context"
	"sync"
	"time"
)

// Alarm fires when the earliest work that this process has committed becomes ready or due. It has one listener, the
// scheduler, which then looks in the queues.
type Alarm struct {
	mu      sync.Mutex
	at      time.Time
	changed chan struct{}
}

// Alarm returns the store's alarm. Only one goroutine may wait on it.
func (s *Store) Alarm() *Alarm { return s.alarm }

// Set makes the alarm fire after a delay, unless it is set to fire sooner.
func (a *Alarm) Set(after time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at := time.Now().Add(after); a.at.IsZero() || at.Before(a.at) {
		a.at = at
		notifyOne(a.changed)
	}
}

// Wait returns true when the alarm fires, and false when ctx ends.
func (a *Alarm) Wait(ctx context.Context) bool {
	for ctx.Err() == nil {
		var timer <-chan time.Time
		a.mu.Lock()
		switch left := time.Until(a.at); {
		case a.at.IsZero():
		case left > 0:
			timer = time.After(left)
		default:
			a.at = time.Time{}
			a.mu.Unlock()
			return true
		}
		a.mu.Unlock()
		select {
		case <-timer:
		case <-a.changed:
		case <-ctx.Done():
		}
	}
	return false
}

// setAlarm makes the alarm fire at a time by the database's clock, if the transaction commits. It ignores a zero time.
func (tx *WriteTx) setAlarm(at time.Time) {
	if !at.IsZero() && (tx.wakeAt.IsZero() || at.Before(tx.wakeAt)) {
		tx.wakeAt, tx.wakeFrom = at, tx.Now()
	}
}
