package engine

import (
	"maps"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// claimReadWait is how long a claim waits for one intent's state before it tries the next.
	claimReadWait = 250 * time.Millisecond
	// maxSlowReads is how many reads of one action may go on with no claim waiting for them.
	maxSlowReads = 32
	// claimReadTTL is how long a read is kept that no claim has come for.
	claimReadTTL = time.Minute
)

// claimReads is the state reads of the claims at this process. One that is slow goes on
// in the background, and the next claim to reach its intent takes it over.
type claimReads struct {
	mu       sync.Mutex
	byIntent map[string]*claimRead
	// slow counts, by action, those that are under way in the background.
	slow map[string]int
	// changed is closed when one of those ends.
	changed chan struct{}
}

type claimRead struct {
	gateRead
	err  error
	done chan struct{}
	// These need the mutex.
	owned bool // a claim waits for it, or is at the gate with it
	ended time.Time
}

// watch gives a channel that is closed when a background read next ends, and the actions that can start no more.
func (c *claimReads) watch() (changed <-chan struct{}, full []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byIntent == nil {
		c.byIntent, c.slow, c.changed = map[string]*claimRead{}, map[string]int{}, make(chan struct{})
	}
	maps.DeleteFunc(c.byIntent, func(_ string, r *claimRead) bool {
		return !r.owned && !r.ended.IsZero() && time.Since(r.ended) > claimReadTTL
	})
	for action, count := range c.slow {
		if count >= maxSlowReads {
			full = append(full, action)
		}
	}
	return c.changed, full
}

// take gives the caller an intent's finished read, which it must then release. If it
// has had to leave a read of its own in the background, it gives the end of that instead.
func (c *claimReads) take(p store.QueueEntry, read func() (gateRead, error)) (finished *claimRead, left <-chan struct{}) {
	r, patience := c.start(p, read)
	if r == nil {
		return nil, nil
	}
	select {
	case <-r.done:
	case <-time.After(patience):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !r.ended.IsZero() {
		return r, nil
	}
	r.owned = false
	c.slow[p.Action]++
	return nil, r.done
}

// start takes over a read that has ended, or begins one. It gives nil if the intent must be passed over for now.
func (c *claimReads) start(p store.QueueEntry, read func() (gateRead, error)) (_ *claimRead, patience time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch old := c.byIntent[p.ID]; {
	case old == nil && c.slow[p.Action] >= maxSlowReads, old != nil && (old.owned || old.ended.IsZero()):
		return nil, 0
	case old != nil && (!old.maySend() || !old.isStale()):
		old.owned = true
		return old, 0
	case old != nil: // its target answers, so it must not lose its turn again
		patience = old.rereadTime()
	case c.slow[p.Action] == 0:
		patience = claimReadWait
	}
	r := &claimRead{done: make(chan struct{}), owned: true}
	c.byIntent[p.ID] = r
	go func() {
		r.err = active.Guard(func() (err error) {
			r.gateRead, err = read()
			return err
		})
		c.end(p.Action, r)
	}()
	return r, patience
}

func (c *claimReads) end(action string, r *claimRead) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r.ended = time.Now()
	close(r.done)
	if !r.owned {
		c.slow[action]--
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

func (c *claimReads) release(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byIntent, id)
}
