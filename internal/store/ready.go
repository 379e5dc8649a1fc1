package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// readiness shares one check of the database among all callers of [Store.Ready].
type readiness struct {
	// writeFailed is set by each write that fails with an outage.
	writeFailed atomic.Bool

	mu   sync.Mutex
	last *readyCheck
}

type readyCheck struct {
	deadline time.Time
	done     chan struct{}
	// The rest is set before done is closed.
	err          error
	ended, wrote time.Time
}

// recoveryBytes is the size of the test write after a failure, since a full disk often still takes a small one.
const recoveryBytes = 256 << 10

// Ready returns nil if the database can be read and written. It answers within three seconds, and the text of its error
// may be shown to anyone. However often it is called, it runs at most one check a second. A check writes once a minute,
// or after a failed write, and leaves no row behind.
func (s *Store) Ready(ctx context.Context) error {
	c := s.currentCheck()
	select {
	case <-c.done:
	case <-time.After(time.Until(c.deadline)):
	case <-ctx.Done():
		return ctx.Err()
	}
	if !c.isFinished() {
		return errNoResponse
	}
	if cause, ok := errors.AsType[outageError](c.err); ok {
		return cause
	}
	if c.err != nil {
		return errUnavailable
	}
	return nil
}

func (c *readyCheck) isFinished() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// currentCheck returns the check that is running or still fresh, or else starts one.
func (s *Store) currentCheck() *readyCheck {
	r := s.readiness
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.last
	if last != nil && (!last.isFinished() || time.Since(last.ended) < timeouts.probeCache) {
		return last
	}
	c := &readyCheck{deadline: time.Now().Add(timeouts.probe), done: make(chan struct{})}
	failed := r.writeFailed.Swap(false)
	if last != nil {
		c.wrote = last.wrote
		failed = failed || last.err != nil
	}
	r.last = c
	go s.runReadyCheck(c, failed)
	return c
}

func (s *Store) runReadyCheck(c *readyCheck, failed bool) {
	var size int
	switch {
	case failed:
		size = recoveryBytes
	case time.Since(c.wrote) >= timeouts.probeWrite:
		size = 1
	}
	err := s.backend.probe(size > 0, func(conn conn) error {
		tx := newWriteTx(s, conn, false)
		if _, err := tx.setting("source"); err != nil {
			return err
		}
		if size > 0 {
			tx.writeAndDelete(size)
		}
		return tx.err
	})
	c.err, c.ended = classify(err), time.Now()
	if size > 0 {
		c.wrote = c.ended
	}
	close(c.done)
}

// writeAndDelete makes the commit write at least size bytes. They are random, so that PostgreSQL cannot compress them.
func (tx *WriteTx) writeAndDelete(size int) {
	var value strings.Builder
	for value.Len() < size {
		value.WriteString(rand.Text())
	}
	name := fmt.Sprint("probe ", rand.Text())
	tx.putSetting(name, value.String())
	tx.deleteSetting(name)
}
