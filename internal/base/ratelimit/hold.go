package ratelimit

import (
	"context"
	"errors"
	"sync"
	"time"
)

// MaxMemoryWait is the longest that one step waits for memory.
const MaxMemoryWait = 30 * time.Second

// ErrNoMemory says that memory did not come free in time.
var ErrNoMemory = errors.New("the server has too much data in flight")

// budget is memory for work that learns its needs step by step. Such work would deadlock on a pool alone, each
// part holding some and waiting for more. So a holder that cannot grow waits for an overdraft, and then never again.
type budget struct {
	pool, overdrafts *Semaphore
	// free is how much a holder may have without being counted.
	free int64
}

func newBudget(total, share, free int64) *budget {
	return &budget{pool: NewSemaphore(total, share), overdrafts: NewSemaphore(2, 1), free: free}
}

// hold is what one piece of work has of a budget. It is safe for concurrent use.
type hold struct {
	*budget
	owner  string
	ctx    context.Context
	cancel context.CancelFunc

	mu        sync.Mutex
	size      int64
	releases  []func()
	overdrawn bool
}

// hold waits only until ctx ends.
func (b *budget) hold(ctx context.Context, owner string) *hold {
	h := &hold{budget: b, owner: owner}
	h.ctx, h.cancel = context.WithCancel(ctx)
	return h
}

func (h *hold) counted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.releases) > 0
}

func (h *hold) grow(amount int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.overdrawn || len(h.releases) == 0 && h.size+amount <= h.free {
		h.size += amount
		return nil
	}
	release, err := h.acquire(amount)
	if err != nil {
		return ErrNoMemory
	}
	h.size += amount
	h.releases = append(h.releases, release)
	return nil
}

func (h *hold) acquire(amount int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(h.ctx, MaxMemoryWait)
	defer cancel()
	if len(h.releases) == 0 {
		return h.pool.Acquire(ctx, h.owner, h.size+amount)
	}
	release = h.pool.TryAcquire(h.owner, amount)
	if release != nil {
		return release, nil
	}
	release, err = h.overdrafts.Acquire(ctx, h.owner, 1)
	h.overdrawn = err == nil
	return release, err
}

// release gives everything back. Whatever would wait from then on fails.
func (h *hold) release() {
	h.cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	CollectGarbage(h.size)
	for _, release := range h.releases {
		release()
	}
	h.releases = nil
}
