// Package ratelimit limits what each caller may use of this process, so that no caller can starve the others. It
// identifies a caller by a name, and does not depend on any protocol.
//
// [Limiters] limits requests per second. [Slots] and [Semaphore] limit concurrent work. [Caller], [TrackAnswers] and
// [Receive] limit the memory that targets' answers take.
package ratelimit

import "golang.org/x/time/rate"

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
