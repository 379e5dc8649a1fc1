// Package ratelimit limits what each caller may use of this process, so that no caller can starve the others. It
// identifies a caller by a name, and does not depend on any protocol.
//
// [Limiters] limits requests per second. [Slots] and [Semaphore] limit concurrent work. [Caller], [TrackAnswers] and
// [Receive] limit the memory that targets' answers take.
package ratelimit

import (
	"sync"

	"golang.org/x/time/rate"
)

// maxCallers is how many names a [Recent] is sure to remember.
const maxCallers = 16_384

// Recent is a map that forgets the keys which have gone unused the longest. The zero value is ready.
type Recent[K comparable, V any] struct {
	mu           sync.Mutex
	newer, older map[K]V
}

// Get finds the value of a key. If there is none, it stores and returns what create gives.
func (r *Recent[K, V]) Get(key K, create func() V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	value, found := r.newer[key]
	if found {
		return value
	}
	value, found = r.older[key]
	if !found {
		value = create()
	}
	if r.newer == nil || len(r.newer) >= maxCallers {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = value
	return value
}

// Find is [Recent.Get] that creates nothing.
func (r *Recent[K, V]) Find(key K) (value V, found bool) {
	r.mu.Lock()
	value, found = r.newer[key]
	if !found {
		value, found = r.older[key]
	}
	r.mu.Unlock()
	if found {
		return r.Get(key, func() V { return value }), true
	}
	return value, false
}

// Delete forgets a key.
func (r *Recent[K, V]) Delete(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.newer, key)
	delete(r.older, key)
}

// Limiters holds a token bucket for each name. The zero value is ready for use.
type Limiters struct {
	limiters Recent[string, *rate.Limiter]
}

// Limiter returns the bucket for name. The rate and burst are used only when the bucket is created.
func (c *Limiters) Limiter(name string, perSecond, burst int) *rate.Limiter {
	return c.limiters.Get(name, func() *rate.Limiter { return rate.NewLimiter(rate.Limit(perSecond), burst) })
}

// Allow takes one token from name's bucket, which refills at perSecond and holds twice that.
func (c *Limiters) Allow(name string, perSecond int) bool {
	return c.Limiter(name, perSecond, 2*perSecond).Allow()
}
