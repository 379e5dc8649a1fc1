package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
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
	// intentLoadBatch is how many are loaded together for such a page.
	intentLoadBatch = 16
)

var refusedBytes ratelimit.Limiters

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
	return kernel.TooManyRequestsf("this proposal would be refused, and one credential may add only %d KiB a second of those to the record; "+
		"it was not recorded, and nothing was sent for it", RefusedByteRate>>10)
}

// droppedOutcome is the outcome of a read whose answer the server does not hold.
func droppedOutcome(why error) connector.Outcome {
	return connector.Outcome{Detail: why.Error(), LocalFailure: true}
}

// limitMemory makes reads of one kind within the memory for answers, which ctx must hold.
func limitMemory(ctx context.Context, kind string, call outbound.Caller) outbound.Caller {
	return func(name string, request canon.Object) (outcome connector.Outcome) {
		err := ratelimit.AnswerMemoryFrom(ctx).Expect(kind+" "+name, func() any {
			outcome = call(name, request)
			return outcome.Result
		})
		if err != nil {
			return droppedOutcome(err)
		}
		return outcome
	}
}

// skipIfReplyFull makes no more reads for a reply that has no room for their results.
func skipIfReplyFull(ctx context.Context, call outbound.Caller) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		if err := ratelimit.CallerFrom(ctx).ResultErr(); err != nil {
			return droppedOutcome(err)
		}
		return call(name, request)
	}
}

// reserveReplySpace is for the state reads of a read, whose answers may be its result.
func reserveReplySpace(ctx context.Context, call outbound.Caller) outbound.Caller {
	return skipIfReplyFull(ctx, func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		if err := ratelimit.CallerFrom(ctx).ReserveResult(ctx, outcome.Result); err != nil {
			return droppedOutcome(err)
		}
		return outcome
	})
}

// reserveResultSpace fails a read whose result the reply has no room for, before that is recorded as seen.
func reserveResultSpace(ctx context.Context, c *contract.Contract, got contract.FetchResult) (contract.FetchResult, error) {
	shown := []any{got.Data}
	if c.Verbatim() {
		shown = append(shown, got.Answer["content"])
	}
	if err := ratelimit.CallerFrom(ctx).ReserveResult(ctx, shown); err != nil {
		return contract.FetchResult{}, err
	}
	return got, nil
}

func (a Engine) viewWithSlot(ctx context.Context, view func(*store.Tx) error) error {
	return a.WithDBSlot(ctx, func() error { return a.Store.Read(ctx, view) })
}

func (a Engine) writeWithSlot(ctx context.Context, write func(*store.Tx) error) error {
	return a.WithDBSlot(ctx, func() error { return a.Store.Write(ctx, write) })
}
