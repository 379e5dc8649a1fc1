// Package pace limits how often each of many callers may do a thing, in this process.
package pace

import (
	"sync"

	"golang.org/x/time/rate"
)

const maxCallers = 50_000

// Callers counts for each name. The zero value is ready.
type Callers struct {
	mu    sync.Mutex
	known map[string]*rate.Limiter
}

// Allow reports whether a caller is within so many a second, in bursts of twice that.
func (c *Callers) Allow(name string, perSecond int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[name] == nil {
		if c.known == nil || len(c.known) >= maxCallers { // forgetting costs one burst each
			c.known = map[string]*rate.Limiter{}
		}
		c.known[name] = rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
	}
	return c.known[name].Allow()
}
