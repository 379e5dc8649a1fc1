// Package ratelimit limits what each of many callers may use in this process: requests a second,
// requests under way, and memory. It knows a caller only by a name, and no protocol.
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

// Limiters has a rate limiter for each name. The zero value is ready.
type Limiters struct {
	limiters Recent[string, *rate.Limiter]
}

// Limiter is that of a name. The rate and burst of the first call stay.
func (c *Limiters) Limiter(name string, perSecond, burst int) *rate.Limiter {
	return c.limiters.Get(name, func() *rate.Limiter { return rate.NewLimiter(rate.Limit(perSecond), burst) })
}

// Allow reports whether a caller is within so many a second, in bursts of twice that.
func (c *Limiters) Allow(name string, perSecond int) bool {
	return c.Limiter(name, perSecond, 2*perSecond).Allow()
}
