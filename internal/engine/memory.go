package engine

import (
	"context"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// droppedOutcome is the outcome of a read whose answer did not fit in the server's memory limits.
func droppedOutcome(cause error) connector.Outcome {
	return connector.Outcome{Detail: cause.Error(), LocalFailure: true}
}

// limitMemory counts the answers to one kind of read against the memory that ctx has reserved.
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

// skipIfReplyFull makes no more reads once the reply has no space for their results.
func skipIfReplyFull(ctx context.Context, call outbound.Caller) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		if err := ratelimit.CallerFrom(ctx).ResultErr(); err != nil {
			return droppedOutcome(err)
		}
		return call(name, request)
	}
}

// reserveReplySpace counts each answer against the size of the reply. It is for the state reads of a
// read action, whose answers may become its result.
func reserveReplySpace(ctx context.Context, call outbound.Caller) outbound.Caller {
	return skipIfReplyFull(ctx, func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		if err := ratelimit.CallerFrom(ctx).ReserveResult(ctx, outcome.Result); err != nil {
			return droppedOutcome(err)
		}
		return outcome
	})
}

// reserveResultSpace fails a read whose result does not fit in the reply. It must run before the
// result is recorded as seen.
func reserveResultSpace(ctx context.Context, c *contract.Contract, fetched contract.FetchResult) (contract.FetchResult, error) {
	shown := []any{fetched.Data}
	if c.Verbatim() {
		shown = append(shown, fetched.Answer["content"])
	}
	if err := ratelimit.CallerFrom(ctx).ReserveResult(ctx, shown); err != nil {
		return contract.FetchResult{}, err
	}
	return fetched, nil
}
