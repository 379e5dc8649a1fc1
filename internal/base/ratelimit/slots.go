package ratelimit

import "sync"

// FewSlots is how many slots an owner may have, and still take from the last quarter.
const FewSlots = 32

// Slots counts what is under way, and never waits. The last quarter is kept for the owners that have few.
type Slots struct {
	Total int

	mu    sync.Mutex
	used  int
	owned map[string]int
}

// TryAcquire gives nil if the slots are not to be had. Otherwise the caller calls release once.
func (s *Slots) TryAcquire(name string, count int) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := s.Total
	if s.owned[name]+count > FewSlots {
		limit = s.Total * 3 / 4
	}
	if s.used+count > limit {
		return nil
	}
	s.add(name, count)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.add(name, -count)
	}
}

func (s *Slots) add(name string, count int) {
	if s.owned == nil {
		s.owned = map[string]int{}
	}
	s.used += count
	s.owned[name] += count
	if s.owned[name] == 0 {
		delete(s.owned, name)
	}
}
