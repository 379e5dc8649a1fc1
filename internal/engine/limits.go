package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// RefusedByteRate is how many bytes a second one credential may add to the record with proposals that are
	// refused or are duplicates. No budget counts those. Within it they are kept whole, because replay decides them again.
	RefusedByteRate = 32 << 10
	// RefusedByteBurst is how many it may add at once.
	RefusedByteBurst = 8 << 20
	// freeRefusedBytes is how much of each is not counted.
	freeRefusedBytes = 1 << 10

	// MaxPageBytes is the size after which a page of an agent's intents is cut short.
	MaxPageBytes = 2 << 20
	// intentsAtOnce is how many are loaded together for such a page.
	intentsAtOnce = 16
)

var refusedBytes ratelimit.Callers

// limitRefusals fails if a ruling that takes nothing on is past its caller's [RefusedByteRate].
// A retry must still learn its outcome, so that is recorded without its arguments instead.
func limitRefusals(caller string, p api.Proposal, ruling *kernel.Ruling) error {
	takenOn := ruling.Vars != nil || ruling.Change != nil && !ruling.Decision.Duplicate
	size := min(kernel.ProposalSize(p)-freeRefusedBytes, RefusedByteBurst)
	if caller == "" || takenOn || size <= 0 || refusedBytes.Limiter(caller, RefusedByteRate, RefusedByteBurst).AllowN(time.Now(), size) {
		return nil
	}
	if ruling.IsRetry() {
		ruling.OmitProposal(kernel.ProposalSize(p))
		return nil
	}
	return kernel.Deny(kernel.Hasty, "this proposal would be refused, and one credential may add only %d KiB a second of those to the record; "+
		"it was not recorded, and nothing was sent for it", RefusedByteRate>>10)
}

// dropped is the outcome of a read whose answer the server does not hold.
func dropped(why error) connector.Outcome { return connector.Outcome{Detail: why.Error(), Ours: true} }

// withinMemory makes reads of one kind within the memory for answers, which ctx must hold.
func withinMemory(ctx context.Context, kind string, call contract.Caller) contract.Caller {
	return func(name string, request canon.Object) (outcome connector.Outcome) {
		err := ratelimit.AnswersOf(ctx).Expect(kind+" "+name, func() any {
			outcome = call(name, request)
			return outcome.Result
		})
		if err != nil {
			return dropped(err)
		}
		return outcome
	}
}

// unlessFull makes no more reads for a reply that has no room for their results.
func unlessFull(ctx context.Context, call contract.Caller) contract.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		if err := ratelimit.CallerOf(ctx).Full(); err != nil {
			return dropped(err)
		}
		return call(name, request)
	}
}

// keptForReply is for the state reads of a read, whose answers may be its result.
func keptForReply(ctx context.Context, call contract.Caller) contract.Caller {
	return unlessFull(ctx, func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		if err := ratelimit.CallerOf(ctx).Keep(ctx, outcome.Result); err != nil {
			return dropped(err)
		}
		return outcome
	})
}

// keep fails a read whose result the reply has no room for, before that is recorded as seen.
func keep(ctx context.Context, c *contract.Contract, got contract.Fetched) (contract.Fetched, error) {
	shown := []any{got.Data}
	if c.Verbatim() {
		shown = append(shown, got.Answer["content"])
	}
	if err := ratelimit.CallerOf(ctx).Keep(ctx, shown); err != nil {
		return contract.Fetched{}, err
	}
	return got, nil
}

func (a Admitter) viewInTurn(ctx context.Context, view func(*store.Tx) error) error {
	return a.InTurn(ctx, func() error { return a.Store.View(ctx, view) })
}

func (a Admitter) writeInTurn(ctx context.Context, write func(*store.Tx) error) error {
	return a.InTurn(ctx, func() error { return a.Store.Write(ctx, write) })
}
