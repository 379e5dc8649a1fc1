package ratelimit

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxRecent is the capacity of a [Recent].
const maxRecent = 32_768

// Recent is an LRU cache for state that is kept per caller. It is safe for concurrent use, and the zero value is
// ready.
//
// A key is evicted only after maxRecent other keys have been used since its own last use. Eviction resets the value,
// so store only what is safe to recreate, such as a token bucket or the result of a lookup, and never the only record
// of a denial or of resources that are held. Keys that anyone can generate, such as addresses, need a separate cache,
// so that they cannot evict the limits of authenticated callers.
type Recent[K comparable, V any] struct {
	once  sync.Once
	cache *lru.Cache[K, V]
}

func (r *Recent[K, V]) entries() *lru.Cache[K, V] {
	r.once.Do(func() { r.cache, _ = lru.New[K, V](maxRecent) }) // it fails only for a size below 1
	return r.cache
}

// Get returns the value of key. If there is none, it stores and returns the result of create. Concurrent callers may
// each call create, but they all get the same value.
func (r *Recent[K, V]) Get(key K, create func() V) V {
	value, found := r.Find(key)
	if found {
		return value
	}
	value = create()
	previous, found, _ := r.entries().PeekOrAdd(key, value)
	if found {
		return previous
	}
	return value
}

// Find returns the value of key, if there is one, and counts as a use of the key.
func (r *Recent[K, V]) Find(key K) (value V, found bool) { return r.entries().Get(key) }

// Delete removes a key.
func (r *Recent[K, V]) Delete(key K) { r.entries().Remove(key) }
