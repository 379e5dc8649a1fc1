package pace

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

const (
	// MaxResultBytes is how much of reads' results the process holds for replies that are not written yet.
	MaxResultBytes = 32 << 20
	// ResultBytesShare is how much of that one credential may hold, and so the most that one batch returns.
	ResultBytesShare = 16 << 20
	// smallResults is how much one request may hold without being counted.
	smallResults = 32 << 10
)

var results = newBudget(MaxResultBytes, ResultBytesShare, smallResults)

// ErrResultsTooLarge says that a request's reply has no room for another result.
var ErrResultsTooLarge = fmt.Errorf("the reads of one request may return %d MiB together; make this one in a request of its own", ResultBytesShare>>20)

// Caller is the account of one request. A nil Caller stands for the server's own work.
type Caller struct {
	// Name is that under which its credential is counted.
	Name string
	// Lapsed says that the credential is revoked or expired.
	Lapsed bool
	// Charge counts the request as so many more, and fails if that is past the credential's limits.
	Charge func(requests int) error

	results *hold
	mu      sync.Mutex
	kept    int64
	full    bool
}

type callerKey struct{}

// Begin opens the account, and puts it in a context. The request calls end once its reply is written.
func (c *Caller) Begin(ctx context.Context) (_ context.Context, end func()) {
	c.results = results.hold(ctx, c.Name)
	return WithCaller(ctx, c), c.results.release
}

// WithCaller has the work under a context counted to a caller.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf is what [WithCaller] was given, or nil.
func CallerOf(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}

// NameOf is the name of a context's caller, or empty.
func NameOf(ctx context.Context) string {
	if c := CallerOf(ctx); c != nil {
		return c.Name
	}
	return ""
}

// Keep waits until the request may hold a decoded value's JSON for its reply. The first may have any size.
func (c *Caller) Keep(value any) error {
	if c == nil {
		return nil
	}
	length, _ := measure(value)
	c.mu.Lock()
	defer c.mu.Unlock()
	err := ErrResultsTooLarge
	if c.kept <= smallResults || c.kept+length <= ResultBytesShare {
		err = c.results.grow(length)
	}
	if err == nil {
		c.kept += length
	}
	c.full = c.full || errors.Is(err, ErrResultsTooLarge)
	return err
}

// Full reports whether [Caller.Keep] has found a result too large, so that more reads are not worth making.
func (c *Caller) Full() bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.full
}
