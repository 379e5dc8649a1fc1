package ratelimit

import (
	"context"
	"io"
)

const (
	// maxAnswerBytes limits the bytes of large answers that have arrived and are not yet decoded. One credential may
	// use half at one connector.
	maxAnswerBytes = 32 << 20
	// connectorSlots is how many answers of one connector may continue when maxAnswerBytes is used up. One credential
	// may have one. This way half-read answers cannot deadlock, and none has to wait for another connector's to finish.
	connectorSlots = 2
)

var (
	answerBytes = NewSemaphore(maxAnswerBytes, maxAnswerBytes/2)
	answerSlots Recent[string, *Semaphore] // by connector
)

type connectorKey struct{}

// WithConnector returns a context whose incoming answers are counted against the named connector.
func WithConnector(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, connectorKey{}, name)
}

// Incoming applies backpressure to one answer while a connector receives it.
type Incoming struct {
	ctx           context.Context
	answers       *AnswerMemory
	read, allowed int64
	hasSlot       bool
	releases      []func()
}

// Receive starts receiving an answer. The connector must call [Incoming.Close] afterwards.
func Receive(ctx context.Context) *Incoming {
	return &Incoming{ctx: ctx, answers: AnswerMemoryFrom(ctx), allowed: smallAnswer}
}

// Reader wraps r so that a large answer is counted as it arrives. A read waits for memory until the call's context
// ends, and then fails with [ErrNoMemory].
func (in *Incoming) Reader(r io.Reader) io.Reader { return incomingReader{in, r} }

type incomingReader struct {
	*Incoming
	from io.Reader
}

func (r incomingReader) Read(p []byte) (n int, err error) {
	if r.answers != nil && !r.hasSlot && r.read > r.allowed {
		err = r.reserve(smallAnswer)
		if err != nil {
			return 0, ErrNoMemory
		}
		r.allowed += smallAnswer
	}
	n, err = r.from.Read(p[:min(len(p), smallAnswer)])
	r.read += int64(n)
	return n, err
}

// reserve waits for memory for more bytes or for one of the connector's slots, whichever comes first.
func (in *Incoming) reserve(amount int64) error {
	// Waiting for answerBytes could deadlock here, since its holders may be waiting for this task's memory.
	if in.answers.counted() {
		return in.answers.grow(amount)
	}
	connector, _ := in.ctx.Value(connectorKey{}).(string)
	owner := in.answers.owner + "\n" + connector
	memory := answerBytes.TryAcquire(owner, amount)
	if memory != nil {
		in.releases = append(in.releases, memory)
		return nil
	}
	slots := answerSlots.Get(connector, func() *Semaphore { return NewSemaphore(connectorSlots, 1) })
	ctx, cancel := context.WithCancel(in.ctx)
	defer cancel()
	gotSlot := make(chan func())
	go func() {
		slot, _ := slots.Acquire(ctx, owner, 1) // nil if it failed
		cancel()
		gotSlot <- slot
	}()
	memory, err := answerBytes.Acquire(ctx, owner, amount)
	cancel()
	if memory != nil {
		in.releases = append(in.releases, memory)
	}
	slot := <-gotSlot
	if slot == nil {
		return err
	}
	in.hasSlot = true
	in.releases = append(in.releases, slot)
	return nil
}

// Decode calls [Reserve] for the complete answer. Call it before decoding.
func (in *Incoming) Decode(answer []byte) error {
	if in.answers != nil {
		in.answers.received.Add(1)
	}
	return Reserve(in.ctx, answer)
}

// Close releases the memory that was reserved for the answer's bytes.
func (in *Incoming) Close() {
	for _, release := range in.releases {
		release()
	}
}
