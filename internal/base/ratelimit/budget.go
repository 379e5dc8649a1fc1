package ratelimit

import (
	"context"
	"errors"
	"sync"
	"time"
)

// MaxMemoryWait is the longest that one step waits for memory.
const MaxMemoryWait = 30 * time.Second

// ErrNoMemory means that memory did not become free in time.
var ErrNoMemory = errors.New("the server has too much data in flight")

// memoryBudget is a memory limit for tasks that learn step by step how much they need. With only a semaphore they could
// deadlock, each holding some memory and waiting for more. So a task that holds memory and cannot get more waits for
// one of a few overflow slots, with which it may exceed the limit and never waits again.
type memoryBudget struct {
	pool, overflowSlots *Semaphore
	// free is how much a task may use without being counted.
	free int64
}

func newBudget(total, share, free int64) *memoryBudget {
	return &memoryBudget{pool: NewSemaphore(total, share), overflowSlots: NewSemaphore(2, 1), free: free}
}

// allocation is the memory that one task holds from a budget. It is safe for concurrent use.
type allocation struct {
	*memoryBudget
	owner  string
	ctx    context.Context
	cancel context.CancelFunc

	mu          sync.Mutex
	size        int64
	releases    []func()
	hasOverflow bool
}

// newAllocation returns an empty allocation, whose waits end when ctx does.
func (b *memoryBudget) newAllocation(ctx context.Context, owner string) *allocation {
	h := &allocation{memoryBudget: b, owner: owner}
	h.ctx, h.cancel = context.WithCancel(ctx)
	return h
}

// counted reports whether the allocation holds anything from the budget's semaphores.
func (h *allocation) counted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.releases) > 0
}

func (h *allocation) grow(amount int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.hasOverflow || len(h.releases) == 0 && h.size+amount <= h.free {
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

func (h *allocation) acquire(amount int64) (release func(), err error) {
	ctx, cancel := context.WithTimeout(h.ctx, MaxMemoryWait)
	defer cancel()
	if len(h.releases) == 0 {
		return h.pool.Acquire(ctx, h.owner, h.size+amount)
	}
	release = h.pool.TryAcquire(h.owner, amount)
	if release != nil {
		return release, nil
	}
	release, err = h.overflowSlots.Acquire(ctx, h.owner, 1)
	h.hasOverflow = err == nil
	return release, err
}

// release frees all of the memory. From then on, grow fails where it would have waited.
func (h *allocation) release() {
	h.cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	CollectGarbage(h.size)
	for _, release := range h.releases {
		release()
	}
	h.releases = nil
}
