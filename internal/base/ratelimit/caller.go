package ratelimit

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// MaxResultBytes is how much of reads' results the process holds for replies that are not written yet.
	// One credential may have two thirds.
	MaxResultBytes = 48 << 20
	// MaxRequestResults is how much the reads of one request, such as a batch, may return together.
	MaxRequestResults = 16 << 20
	// smallResults is how much one request may hold without being counted.
	smallResults = 32 << 10
	// resultWait is short because the requests that have the room may need the memory of the one that waits.
	resultWait = 5 * time.Second
)

var results = NewSemaphore(MaxResultBytes, MaxResultBytes*2/3)

var errResultsTooLarge = fmt.Errorf("the reads of one request may return %d MiB together; make this one in a request of its own", MaxRequestResults>>20)

// Caller is the account of one request. A nil Caller stands for the server's own work.
type Caller struct {
	// Name is that under which its credential is counted.
	Name string
	// Inactive says that the credential is revoked or expired.
	Inactive bool
	// Charge counts the request as so many more, and fails if that is past the credential's limits.
	Charge func(requests int) error
	// OnDecided, if it is set, gives back the memory that the request needed only until its decision.
	OnDecided func()

	mu       sync.Mutex
	kept     int64
	releases []func()
	full     error
}

type callerKey struct{}

// WithCaller has the work under a context counted to a caller.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerFrom is what [WithCaller] was given, or nil.
func CallerFrom(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

// CallerName is the name of a context's caller, or empty.
func CallerName(ctx context.Context) string {
	if c := CallerFrom(ctx); c != nil {
		return c.Name
	}
	return ""
}

// Decided says that the request has been decided, and at most waits for the outcome.
func (c *Caller) Decided() {
	if c != nil && c.OnDecided != nil {
		c.OnDecided()
	}
}

// ReserveResult waits briefly until the request may hold a decoded value's JSON for its reply. The first may have any size.
func (c *Caller) ReserveResult(ctx context.Context, value any) error {
	if c == nil {
		return nil
	}
	length, _ := measure(value)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.full == nil {
		c.full = c.keep(ctx, length)
	}
	return c.full
}

func (c *Caller) keep(ctx context.Context, length int64) error {
	if c.kept > smallResults && c.kept+length > MaxRequestResults {
		return errResultsTooLarge
	}
	c.kept += length
	if c.kept <= smallResults {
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

// ResultErr is the error of [Caller.ReserveResult], once that has failed. More reads are then not worth making.
func (c *Caller) ResultErr() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.full
}

// Release gives back what the request has kept, once its reply is written.
func (c *Caller) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, release := range c.releases {
		release()
	}
	c.releases, c.full = nil, context.Canceled
}
