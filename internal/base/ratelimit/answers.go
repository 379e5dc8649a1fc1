package ratelimit

import (
	"context"
	"errors"
	"sync/atomic"
)

const (
	// maxAnswerMemory limits the total [MemoryCost] of the answers that the process is handling. One credential may use
	// half.
	maxAnswerMemory = 128 << 20
	// An answer is rejected if its [DecodedSize] is over both maxDecodedAnswer and maxExpansion times its length.
	maxDecodedAnswer = 128 << 20
	maxExpansion     = 20
	// smallAnswer is the length or cost up to which an answer is not counted.
	smallAnswer = 128 << 10
)

// ErrTooManyValues is returned by [Reserve] for an answer that would take too much memory to decode.
var ErrTooManyValues = errors.New("the reply has too many JSON values to decode")

var (
	answerMemory = newBudget(maxAnswerMemory, maxAnswerMemory/2, smallAnswer)
	// lastCosts has the memory cost of the last answer to each kind of call.
	lastCosts Recent[string, *atomic.Int64]
)

// AnswerMemory accounts for the memory of the targets' answers that one task holds.
type AnswerMemory struct {
	*allocation
	// received counts the answers that were passed to [Incoming.Decode].
	received atomic.Int64
	// credit is memory that [AnswerMemory.Expect] acquired in advance, and that no answer has used yet.
	credit atomic.Int64
	// reserved is the total cost of the answers that were passed to [Reserve].
	reserved atomic.Int64
}

type answersKey struct{}

// TrackAnswers returns a context under which the memory of answers is counted, until release is called. If ctx already
// counts answers, it returns ctx and a release that does nothing.
func TrackAnswers(ctx context.Context) (_ context.Context, release func()) {
	if AnswerMemoryFrom(ctx) != nil {
		return ctx, func() {}
	}
	a := &AnswerMemory{allocation: answerMemory.newAllocation(ctx, CallerName(ctx))}
	return context.WithValue(ctx, answersKey{}, a), a.release
}

// AnswerMemoryFrom returns the account that [TrackAnswers] added to ctx, or nil.
func AnswerMemoryFrom(ctx context.Context) *AnswerMemory {
	a, _ := ctx.Value(answersKey{}).(*AnswerMemory)
	return a
}

// Expect runs a call whose connector may be unable to wait for memory before it receives the answer. It first waits for
// as much memory as the last answer of this kind cost, and acquires any excess after the call.
func (a *AnswerMemory) Expect(kind string, call func() (answer any)) error {
	last := lastCosts.Get(kind, func() *atomic.Int64 { return new(atomic.Int64) })
	expected, received, before := last.Load(), a.received.Load(), a.reserved.Load()
	if err := a.take(expected); err != nil {
		return err
	}
	a.credit.Add(expected)
	answer := call()
	if a.received.Load() != received {
		last.Store(0)
		return nil
	}
	_, cost := measure(answer)
	// The estimate falls slowly, so that one failure or small answer does not let many large ones in at once.
	last.Store(max(cost, expected/2))
	return a.take(cost - (a.reserved.Load() - before))
}

// take pays for cost from the credit, and waits for whatever that does not cover.
func (a *AnswerMemory) take(cost int64) error {
	if cost <= 0 {
		return nil
	}
	credit := a.credit.Swap(0)
	if credit >= cost {
		a.credit.Add(credit - cost)
		return nil
	}
	return a.grow(cost - credit)
}

// Reserve waits for the memory to decode an answer, or part of one. The call's own deadline does not end this wait.
// Without [TrackAnswers] it limits nothing.
func Reserve(ctx context.Context, answer []byte) error {
	a := AnswerMemoryFrom(ctx)
	if a == nil {
		return nil
	}
	cost := MemoryCost(answer)
	if cost > maxDecodedAnswer && DecodedSize(answer) > max(maxDecodedAnswer, maxExpansion*int64(len(answer))) {
		return ErrTooManyValues
	}
	a.reserved.Add(cost)
	err := a.take(cost)
	// An answer to a send or a readback is evidence, so it is kept even if no memory became free.
	if CallerFrom(ctx) == nil {
		return nil
	}
	return err
}
