package pace

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
)

const (
	// MaxAnswerBytes is how many bytes of targets' large answers are being received, or wait to be decoded.
	// One credential may have half.
	MaxAnswerBytes = 32 << 20
	// MaxAnswerMemory is the [Weight] of the answers that are being handled. One credential may have half.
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
	answerBytes  = NewPool(MaxAnswerBytes, MaxAnswerBytes/2)
	answerMemory = newBudget(MaxAnswerMemory, MaxAnswerMemory/2, smallAnswer)
	// lastWeights has the weight of the last answer to each kind of call.
	lastWeights Recent[string, *atomic.Int64]
)

// Answers is the memory for the answers that one piece of work holds. A nil Answers limits nothing.
type Answers struct {
	*hold
	// reported counts the answers that a connector has reported as they came.
	reported atomic.Int64
}

type answersKey struct{}

// HoldAnswers counts the answers to the calls under a context, until release is called.
// If the context counts them already, it does nothing.
func HoldAnswers(ctx context.Context) (_ context.Context, release func()) {
	if AnswersOf(ctx) != nil {
		return ctx, func() {}
	}
	a := &Answers{hold: answerMemory.hold(ctx, NameOf(ctx))}
	return context.WithValue(ctx, answersKey{}, a), a.release
}

// AnswersOf is what [HoldAnswers] made, or nil.
func AnswersOf(ctx context.Context) *Answers {
	a, _ := ctx.Value(answersKey{}).(*Answers)
	return a
}

// Expect makes a call whose connector may not report its answer before decoding it. So it first
// waits for the memory that the last answer of this kind took, and counts any excess afterwards.
func (a *Answers) Expect(kind string, call func() (answer any)) error {
	last := lastWeights.Get(kind, func() *atomic.Int64 { return new(atomic.Int64) })
	expected, reported := last.Load(), a.reported.Load()
	if expected > 0 {
		if err := a.grow(expected); err != nil {
			return err
		}
	}
	answer := call()
	if a.reported.Load() != reported {
		last.Store(0)
		return nil
	}
	_, weight := measure(answer)
	last.Store(max(weight, expected/2)) // one failure or small answer does not open the way to many large ones
	if weight <= expected {
		return nil
	}
	return a.grow(weight - expected)
}

// Incoming is one answer that a connector is receiving.
type Incoming struct {
	ctx     context.Context
	answers *Answers
	most    int64
	read    int
	release func()
}

// Receive begins an answer of at most so many bytes. The connector must call [Incoming.Close].
func Receive(ctx context.Context, most int64) *Incoming {
	return &Incoming{ctx: ctx, answers: AnswersOf(ctx), most: most}
}

// Reader reads from r. Once the answer has proved large, it waits for room until the call's context ends.
func (in *Incoming) Reader(r io.Reader) io.Reader { return incomingReader{in, r} }

type incomingReader struct {
	*Incoming
	from io.Reader
}

func (r incomingReader) Read(p []byte) (n int, err error) {
	if r.answers != nil && r.release == nil && r.read > smallAnswer {
		r.release, err = r.reserve()
		if err != nil {
			return 0, ErrNoMemory
		}
	}
	n, err = r.from.Read(p)
	r.read += n
	return n, err
}

func (in *Incoming) reserve() (release func(), err error) {
	if in.answers.counted() { // those who have the room for bytes may be waiting for what it holds
		return func() {}, in.answers.grow(in.most)
	}
	return answerBytes.Acquire(in.ctx, in.answers.owner, in.most)
}

// Decode waits for the memory to decode the whole answer. The call's own deadline does not end this wait.
func (in *Incoming) Decode(answer []byte) error {
	if in.answers == nil {
		return nil
	}
	in.answers.reported.Add(1)
	weight := Weight(answer)
	if weight > MaxDecodedAnswer && DecodedSize(answer) > max(MaxDecodedAnswer, maxExpansion*int64(len(answer))) {
		return ErrTooManyValues
	}
	err := in.answers.grow(weight)
	if CallerOf(in.ctx) == nil { // an answer to a send or a readback is evidence, and is never dropped for this
		return nil
	}
	return err
}

// Close gives back the room for the answer's bytes.
func (in *Incoming) Close() {
	if in.release != nil {
		in.release()
	}
}
