package ratelimit

import "sync"

// FewSlots is the most slots that an owner may hold and still use the reserved last quarter of [Slots].
const FewSlots = 32

// Slots limits concurrent work, and never waits. The last quarter of Total is reserved for owners that hold at most
// [FewSlots].
type Slots struct {
	Total int

	mu    sync.Mutex
	used  int
	owned map[string]int
}

// TryAcquire takes count slots, or returns nil if they are not available. The caller must call release exactly once.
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
