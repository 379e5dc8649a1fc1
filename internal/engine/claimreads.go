package engine

import (
	"maps"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/store"
)

const (
	// claimReadWait is how long a claim waits for one intent's state before it tries the next intent.
	claimReadWait = 250 * time.Millisecond
	// maxSlowReads is how many reads of one action may run in the background.
	maxSlowReads = 32
	// claimReadTTL is how long a finished read is kept if no claim takes it.
	claimReadTTL = time.Minute
)

// claimReads tracks the state reads that workers' claims make for the gate. A slow read continues in
// the background, and the next claim that reaches its intent takes it over.
type claimReads struct {
	mu       sync.Mutex
	byIntent map[string]*claimRead
	// slow counts the background reads of each action.
	slow map[string]int
	// changed is closed and replaced when a background read ends.
	changed chan struct{}
}

type claimRead struct {
	gateRead
	err  error
	done chan struct{}

	// The mutex of claimReads guards these.
	owned   bool // a claim is waiting for it, or is using it at the gate
	endedAt time.Time
}

func newClaimReads() *claimReads {
	return &claimReads{byIntent: map[string]*claimRead{}, slow: map[string]int{}, changed: make(chan struct{})}
}

// watch returns a channel that is closed when the next background read ends, and the actions that
// have reached maxSlowReads. It also drops expired reads.
func (c *claimReads) watch() (changed <-chan struct{}, saturated []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byIntent, func(_ string, r *claimRead) bool {
		return !r.owned && !r.endedAt.IsZero() && time.Since(r.endedAt) > claimReadTTL
	})
	for action, count := range c.slow {
		if count >= maxSlowReads {
			saturated = append(saturated, action)
		}
	}
	return c.changed, saturated
}

// take returns an intent's finished read, which the caller must release. If it started a read and
// had to leave that in the background, it returns a channel that is closed when the read ends. If
// the intent must be skipped for now, it returns neither.
func (c *claimReads) take(entry store.QueueEntry, read func() (gateRead, error)) (finished *claimRead, background <-chan struct{}) {
	r, wait := c.start(entry, read)
	if r == nil {
		return nil, nil
	}
	select {
	case <-r.done:
	case <-time.After(wait):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !r.endedAt.IsZero() {
		return r, nil
	}
	r.owned = false
	c.slow[entry.Action]++
	return nil, r.done
}

// start takes over a finished read or starts a new one, and returns how long to wait for it. It
// returns nil if the intent must be skipped for now.
func (c *claimReads) start(entry store.QueueEntry, read func() (gateRead, error)) (_ *claimRead, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch old := c.byIntent[entry.ID]; {
	case old == nil && c.slow[entry.Action] >= maxSlowReads:
		return nil, 0
	case old != nil && (old.owned || old.endedAt.IsZero()):
		return nil, 0
	case old != nil && (!old.mayPass() || !old.isStale()):
		old.owned = true
		return old, 0
	case old != nil:
		// The target is slow but does answer. Wait for it, or the intent would always be skipped.
		wait = old.rereadTimeout()
	case c.slow[entry.Action] == 0:
		wait = claimReadWait
	}
	r := &claimRead{done: make(chan struct{}), owned: true}
	c.byIntent[entry.ID] = r
	go func() {
		r.err = recoverPanic(func() (err error) {
			r.gateRead, err = read()
			return err
		})
		c.finish(entry.Action, r)
	}()
	return r, wait
}

func (c *claimReads) finish(action string, r *claimRead) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.endedAt = time.Now()
	close(r.done)
	if !r.owned {
		c.slow[action]--
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

func (c *claimReads) release(intent string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byIntent, intent)
}
