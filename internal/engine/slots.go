package engine

import (
	"context"
	"slices"
	"sync"
)

// sendSemaphore limits the sends under way through each connector, in order of arrival. The limit may change at a reload.
type sendSemaphore struct {
	limit func(connector string) int

	mu      sync.Mutex
	held    map[string]int
	waiting map[string][]*sendSlot
}

// sendSlot is one task's claim on them. It is a [dispatch.Slot].
type sendSlot struct {
	of        *sendSemaphore
	connector string
	// These need the mutex.
	held    bool
	granted chan struct{}
}

func newSendSemaphore(limit func(connector string) int) *sendSemaphore {
	return &sendSemaphore{limit: limit, held: map[string]int{}, waiting: map[string][]*sendSlot{}}
}

// tryAcquire succeeds only if a slot is free and nobody waits for one.
func (s *sendSlot) tryAcquire() bool {
	all := s.of
	all.mu.Lock()
	defer all.mu.Unlock()
	if !s.held && len(all.waiting[s.connector]) == 0 && all.held[s.connector] < all.limit(s.connector) {
		all.held[s.connector]++
		s.held = true
	}
	return s.held
}

// Acquire waits for a slot. Call Release after it, even if it fails.
func (s *sendSlot) Acquire(ctx context.Context) error {
	if s.tryAcquire() {
		return nil
	}
	all, granted := s.of, make(chan struct{})
	all.mu.Lock()
	s.granted = granted
	all.waiting[s.connector] = append(all.waiting[s.connector], s)
	all.grant(s.connector)
	all.mu.Unlock()
	select {
	case <-granted:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Release gives up the slot, or the wait for it.
func (s *sendSlot) Release() {
	all := s.of
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.held {
		all.held[s.connector]--
		s.held = false
	}
	all.waiting[s.connector] = slices.DeleteFunc(all.waiting[s.connector], func(w *sendSlot) bool { return w == s })
	all.grant(s.connector)
}

// grant needs the mutex.
func (all *sendSemaphore) grant(connector string) {
	for len(all.waiting[connector]) > 0 && all.held[connector] < all.limit(connector) {
		next := all.waiting[connector][0]
		all.waiting[connector] = all.waiting[connector][1:]
		all.held[connector]++
		next.held = true
		close(next.granted)
	}
}
