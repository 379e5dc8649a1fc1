package engine

import (
	"context"
	"slices"
	"sync"
)

// sendSemaphore limits the sends in flight through each connector, first come first served. It is
// not a standard semaphore because the limit can change when the release is reloaded.
type sendSemaphore struct {
	limit func(connector string) int

	mu      sync.Mutex
	held    map[string]int
	waiting map[string][]*sendSlot
}

// sendSlot is one job's handle on the semaphore. acquire and release are idempotent, and do nothing
// on a nil slot.
type sendSlot struct {
	semaphore *sendSemaphore
	connector string

	// The semaphore's mutex guards these.
	held    bool
	granted chan struct{}
}

func newSendSemaphore(limit func(connector string) int) *sendSemaphore {
	return &sendSemaphore{limit: limit, held: map[string]int{}, waiting: map[string][]*sendSlot{}}
}

// newSlot returns a slot that has not been acquired yet.
func (sem *sendSemaphore) newSlot(connector string) *sendSlot {
	return &sendSlot{semaphore: sem, connector: connector}
}

// tryAcquire succeeds only if a slot is free and nobody is waiting for one.
func (s *sendSlot) tryAcquire() bool {
	sem := s.semaphore
	sem.mu.Lock()
	defer sem.mu.Unlock()
	if !s.held && len(sem.waiting[s.connector]) == 0 && sem.held[s.connector] < sem.limit(s.connector) {
		sem.held[s.connector]++
		s.held = true
	}
	return s.held
}

// acquire waits for the slot. The caller must call release afterwards, even if acquire fails.
func (s *sendSlot) acquire(ctx context.Context) error {
	if s == nil {
		return nil
	}
	acquired := s.tryAcquire()
	if acquired {
		return nil
	}
	sem := s.semaphore
	granted := make(chan struct{})
	sem.mu.Lock()
	s.granted = granted
	sem.waiting[s.connector] = append(sem.waiting[s.connector], s)
	sem.wakeWaiters(s.connector)
	sem.mu.Unlock()
	select {
	case <-granted:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// release gives up the slot, or the wait for it.
func (s *sendSlot) release() {
	if s == nil {
		return
	}
	sem := s.semaphore
	sem.mu.Lock()
	defer sem.mu.Unlock()
	if s.held {
		sem.held[s.connector]--
		s.held = false
	}
	sem.waiting[s.connector] = slices.DeleteFunc(sem.waiting[s.connector], func(w *sendSlot) bool { return w == s })
	sem.wakeWaiters(s.connector)
}

// wakeWaiters gives the free slots to the longest waiters. The caller must hold sem.mu.
func (sem *sendSemaphore) wakeWaiters(connector string) {
	for len(sem.waiting[connector]) > 0 && sem.held[connector] < sem.limit(connector) {
		next := sem.waiting[connector][0]
		sem.waiting[connector] = sem.waiting[connector][1:]
		sem.held[connector]++
		next.held = true
		close(next.granted)
	}
}
