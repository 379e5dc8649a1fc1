package active

import (
	"context"
	"sync"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
)

const (
	// DBSlots is how many of the agents' requests are at the store at once. However many more there are,
	// the work that has been taken on waits behind no more than these, and an agent behind no more of each other agent's.
	DBSlots = 32
	// MaxDBWaiters is how many of one credential's may be at the store or in line for it before more are turned away.
	MaxDBWaiters = 1024
)

type intake struct {
	made sync.Once
	pool *ratelimit.Semaphore
}

func (i *intake) turns() *ratelimit.Semaphore {
	i.made.Do(func() { i.pool = ratelimit.NewSemaphore(DBSlots, DBSlots) })
	return i.pool
}

// ShedLoad turns an agent's request away, before it has cost anything, if its credential's line is full.
func (d *Releases) ShedLoad(ctx context.Context) error {
	if d.intake.turns().Users(ratelimit.CallerName(ctx)) < MaxDBWaiters {
		return nil
	}
	return kernel.Overloadedf("%d requests of this credential are waiting for the database, which is the limit; this one was not looked at", MaxDBWaiters)
}

// WithDBSlot runs one step of an agent's request once it has a place. That step makes no outside call, and takes no other turn.
func (d *Releases) WithDBSlot(ctx context.Context, step func() error) error {
	release, err := d.intake.turns().Acquire(ctx, ratelimit.CallerName(ctx), 1)
	if err != nil {
		return err
	}
	defer release()
	return step()
}
