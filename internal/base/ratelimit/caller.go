package ratelimit

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// maxResultBytes limits the read results that the process holds for replies which it has not yet written. One
	// credential may use two thirds.
	maxResultBytes = 48 << 20
	// MaxRequestResults is how much the reads of one request, such as a batch, may return together.
	MaxRequestResults = 16 << 20
	// smallResults is how much one request may hold without being counted.
	smallResults = 32 << 10
	// resultWait is short because the requests that hold result memory may be waiting for memory that this one holds.
	resultWait = 5 * time.Second
)

var results = NewSemaphore(maxResultBytes, maxResultBytes*2/3)

var errResultsTooLarge = fmt.Errorf(
	"the reads of one request may return %d MiB together; make this one in a request of its own", MaxRequestResults>>20)

// Caller accounts for the resources of one request. A nil Caller means the server's own work.
type Caller struct {
	// Name is the key under which the request's credential is rate limited.
	Name string
	// Inactive says that the credential is revoked or expired.
	Inactive bool
	// Charge counts this many more requests against the credential, and fails if that exceeds its limits.
	Charge func(requests int) error
	// OnDecided, if set, releases the memory that the request needed only until its decision.
	OnDecided func()

	mu          sync.Mutex
	resultBytes int64
	releases    []func()
	resultErr   error
}

type callerKey struct{}

// WithCaller returns a context whose work is charged to c.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerFrom returns the caller that [WithCaller] added to ctx, or nil.
func CallerFrom(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

// CallerName returns the name of the context's caller, or "".
func CallerName(ctx context.Context) string {
	if c := CallerFrom(ctx); c != nil {
		return c.Name
	}
	return ""
}

// Decided records that the request has been decided, and now at most waits for the outcome.
func (c *Caller) Decided() {
	if c != nil && c.OnDecided != nil {
		c.OnDecided()
	}
}

// ReserveResult reserves the memory to hold a decoded value's JSON until the reply is written, and waits briefly if
// there is none. A request's first large result may have any size. After one failure, every later call fails too.
func (c *Caller) ReserveResult(ctx context.Context, value any) error {
	if c == nil {
		return nil
	}
	length, _ := measure(value)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resultErr == nil {
		c.resultErr = c.reserve(ctx, length)
	}
	return c.resultErr
}

func (c *Caller) reserve(ctx context.Context, length int64) error {
	if c.resultBytes > smallResults && c.resultBytes+length > MaxRequestResults {
		return errResultsTooLarge
	}
	c.resultBytes += length
	if c.resultBytes <= smallResults {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, resultWait)
	defer cancel()
	release, err := results.Acquire(ctx, c.Name, length)
	if err != nil {
		return ErrNoMemory
	}
	c.releases = append(c.releases, release)
	return nil
}

// ResultErr returns the error of [Caller.ReserveResult], if that has failed. The request should then make no more
// reads, since it could not return their results.
func (c *Caller) ResultErr() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.resultErr
}

// Release frees the memory of the request's results. Call it once the reply has been written.
func (c *Caller) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, release := range c.releases {
		release()
	}
	c.releases, c.resultErr = nil, context.Canceled
}
