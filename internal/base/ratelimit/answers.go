package ratelimit

import (
	"context"
	"errors"
	"sync/atomic"
)

const (
	// MaxAnswerMemory is the [MemoryCost] of the answers that are being handled. One credential may have half.
	MaxAnswerMemory = 128 << 20
	// MaxDecodedAnswer is the [DecodedSize] that one answer may have, unless that is within maxExpansion times its length.
	MaxDecodedAnswer = 128 << 20
	maxExpansion     = 20
	// smallAnswer is the length or weight up to which an answer is not counted.
	smallAnswer = 128 << 10
)

// ErrTooManyValues says that an answer is past [MaxDecodedAnswer].
var ErrTooManyValues = errors.New("the reply has too many JSON values to decode")

var (
	answerMemory = newBudget(MaxAnswerMemory, MaxAnswerMemory/2, smallAnswer)
	// lastWeights has the weight of the last answer to each kind of call.
	lastWeights Recent[string, *atomic.Int64]
)

// AnswerMemory is the memory for the answers that one piece of work holds. A nil Answers limits nothing.
type AnswerMemory struct {
	*hold
	// received counts the answers that came through [Receive].
	received atomic.Int64
	// credit is what [AnswerMemory.Expect] has waited for, and no answer has taken yet.
	credit atomic.Int64
	// reserved is the weight of all that has been given to [Reserve].
	reserved atomic.Int64
}

type answersKey struct{}

// TrackAnswers counts the answers to the calls under a context, until release is called.
// If the context counts them already, it does nothing.
func TrackAnswers(ctx context.Context) (_ context.Context, release func()) {
	if AnswerMemoryFrom(ctx) != nil {
		return ctx, func() {}
	}
	a := &AnswerMemory{hold: answerMemory.hold(ctx, CallerName(ctx))}
	return context.WithValue(ctx, answersKey{}, a), a.release
}

// AnswerMemoryFrom is what [TrackAnswers] made, or nil.
func AnswerMemoryFrom(ctx context.Context) *AnswerMemory {
	a, _ := ctx.Value(answersKey{}).(*AnswerMemory)
	return a
}

// Expect makes a call whose connector may have no way to wait before it takes its answer in. So it
// first waits for the memory that the last answer of this kind took, and counts any excess afterwards.
func (a *AnswerMemory) Expect(kind string, call func() (answer any)) error {
	last := lastWeights.Get(kind, func() *atomic.Int64 { return new(atomic.Int64) })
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
	_, weight := measure(answer)
	last.Store(max(weight, expected/2)) // one failure or small answer does not open the way to many large ones
	return a.take(weight - (a.reserved.Load() - before))
}

// take waits for as much of a weight as the credit does not cover.
func (a *AnswerMemory) take(weight int64) error {
	if weight <= 0 {
		return nil
	}
	credit := a.credit.Swap(0)
	if credit >= weight {
		a.credit.Add(credit - weight)
		return nil
	}
	return a.grow(weight - credit)
}

// Reserve waits for the memory to decode an answer, or a part of one. The call's own deadline does not end this wait.
func Reserve(ctx context.Context, answer []byte) error {
	a := AnswerMemoryFrom(ctx)
	if a == nil {
		return nil
	}
	weight := MemoryCost(answer)
	if weight > MaxDecodedAnswer && DecodedSize(answer) > max(MaxDecodedAnswer, maxExpansion*int64(len(answer))) {
		return ErrTooManyValues
	}
	a.reserved.Add(weight)
	err := a.take(weight)
	if CallerFrom(ctx) == nil { // an answer to a send or a readback is evidence, and is never dropped for this
		return nil
	}
	return err
}
