package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// dbSlotCount is how many agent requests may use the database at once. However many more are
	// waiting, admitted work queues behind at most this many, and so does each other agent.
	dbSlotCount = 32
	// MaxDBWaiters is how many of one credential's requests may hold or wait for a database slot.
	MaxDBWaiters = 1024

	// refusedByteRate is how many bytes per second one credential may add to the record with
	// refused or duplicate proposals, which no budget counts. Within this rate limit they are
	// stored in full, because replay decides them again.
	refusedByteRate = 32 << 10
	// RefusedByteBurst is the burst size of that rate limit.
	RefusedByteBurst = 8 << 20
	// freeRefusedBytes is how much of each such proposal is not counted.
	freeRefusedBytes = 1 << 10
)

// ShedLoad rejects an agent's request, before it has cost anything, if its credential already has
// [MaxDBWaiters] requests waiting for the database.
func (e *Engine) ShedLoad(ctx context.Context) error {
	if e.dbSlots.Users(ratelimit.CallerName(ctx)) < MaxDBWaiters {
		return nil
	}
	return kernel.Overloadedf("%d requests of this credential are waiting for the database, which is the limit; "+
		"this one was not processed", MaxDBWaiters)
}

// WithDBSlot runs one step of an agent's request while holding a database slot. Credentials get
// slots in turn. The step must not call a target or take another slot.
func (e *Engine) WithDBSlot(ctx context.Context, step func() error) error {
	release, err := e.dbSlots.Acquire(ctx, ratelimit.CallerName(ctx), 1)
	if err != nil {
		return err
	}
	defer release()
	return step()
}

// withRequestSlot is WithDBSlot, except that a person needs no slot and a batch takes one at a time.
func (e *Engine) withRequestSlot(ctx context.Context, r Request, step func() error) error {
	if r.fromPerson {
		return step()
	}
	if r.batchLock != nil {
		r.batchLock.Lock()
		defer r.batchLock.Unlock()
	}
	return e.WithDBSlot(ctx, step)
}

func (e *Engine) readWithSlot(ctx context.Context, op func(*store.ReadTx) error) error {
	return e.WithDBSlot(ctx, func() error { return e.store.Read(ctx, op) })
}

func (e *Engine) writeWithSlot(ctx context.Context, op func(*store.WriteTx) error) error {
	return e.WithDBSlot(ctx, func() error { return e.store.Write(ctx, op) })
}

// limitRefusals enforces refusedByteRate on a ruling that admits nothing new. A retry over the
// limit must still learn its outcome, so it is recorded without its arguments instead of failing.
func (e *Engine) limitRefusals(caller string, p api.Proposal, ruling *kernel.Ruling) error {
	admitted := ruling.Vars != nil || ruling.Change != nil && !ruling.Decision.Duplicate
	size := min(kernel.ProposalSize(p)-freeRefusedBytes, RefusedByteBurst)
	if caller == "" || admitted || size <= 0 {
		return nil
	}
	allowed := e.refusedBytes.Limiter(caller, refusedByteRate, RefusedByteBurst).AllowN(time.Now(), size)
	if allowed {
		return nil
	}
	if ruling.IsRetry() {
		ruling.OmitProposal(kernel.ProposalSize(p))
		return nil
	}
	return kernel.TooManyRequestsf("this proposal would be refused, and one credential may add only "+
		"%d KiB a second of refused proposals to the record; it was not recorded, and nothing was sent for it", refusedByteRate>>10)
}
