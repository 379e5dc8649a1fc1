package store

import (
	"context"
	"sync"
	"time"
)

// Alarm rings when the first of the work that this process has committed is
// ready or due. It has one listener, who then looks in the store.
type Alarm struct {
	mu      sync.Mutex
	at      time.Time
	changed chan struct{}
}

// Alarm is the store's alarm.
func (s *Store) Alarm() *Alarm { return s.alarm }

// Set has the alarm ring after so long, unless it would ring sooner.
func (a *Alarm) Set(after time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at := time.Now().Add(after); a.at.IsZero() || at.Before(a.at) {
		a.at = at
		notifyOne(a.changed)
	}
}

// Wait returns true when the alarm rings, and false when ctx ends.
func (a *Alarm) Wait(ctx context.Context) bool {
	for ctx.Err() == nil {
		var rings <-chan time.Time
		a.mu.Lock()
		switch left := time.Until(a.at); {
		case a.at.IsZero():
		case left > 0:
			rings = time.After(left)
		default:
			a.at = time.Time{}
			a.mu.Unlock()
			return true
		}
		a.mu.Unlock()
		select {
		case <-rings:
		case <-a.changed:
		case <-ctx.Done():
		}
	}
	return false
}

// setAlarm has the alarm ring at a time of the database's, if the transaction commits.
func (tx *txn) setAlarm(at time.Time) {
	if !at.IsZero() && (tx.wakeAt.IsZero() || at.Before(tx.wakeAt)) {
		tx.wakeAt, tx.wakeFrom = at, tx.Now()
	}
}
