package ratelimit

import (
	"context"
	"io"
)

const (
	// MaxAnswerBytes is how many bytes of targets' large answers have arrived, and are not yet decoded.
	// One credential may have half at one connector.
	MaxAnswerBytes = 32 << 20
	// connectorSlots is how many answers of one connector may go on when those are used up. One credential may have one.
	// So answers that are half read cannot deadlock, and none depends on another connector's to finish.
	connectorSlots = 2
)

var (
	answerBytes = NewSemaphore(MaxAnswerBytes, MaxAnswerBytes/2)
	answerSlots Recent[string, *Semaphore] // by connector
)

type connectorKey struct{}

// WithConnector has the answers that arrive under a context counted to a connector.
func WithConnector(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, connectorKey{}, name)
}

// Incoming is one answer that a connector is receiving.
type Incoming struct {
	ctx           context.Context
	answers       *AnswerMemory
	read, allowed int64
	hasSlot       bool
	releases      []func()
}

// Receive begins an answer. The connector must call [Incoming.Close].
func Receive(ctx context.Context) *Incoming {
	return &Incoming{ctx: ctx, answers: AnswerMemoryFrom(ctx), allowed: smallAnswer}
}

// Reader reads from r. A large answer is counted as it arrives, and waits for room until the call's context ends.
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

// reserve waits for room for more bytes or for one of the connector's slots, whichever comes first.
func (in *Incoming) reserve(amount int64) error {
	if in.answers.counted() { // those who have the room for bytes may be waiting for what it holds
		return in.answers.grow(amount)
	}
	connector, _ := in.ctx.Value(connectorKey{}).(string)
	owner := in.answers.owner + "\n" + connector
	room := answerBytes.TryAcquire(owner, amount)
	if room != nil {
		in.releases = append(in.releases, room)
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
	room, err := answerBytes.Acquire(ctx, owner, amount)
	cancel()
	if room != nil {
		in.releases = append(in.releases, room)
	}
	slot := <-gotSlot
	if slot == nil {
		return err
	}
	in.hasSlot = true
	in.releases = append(in.releases, slot)
	return nil
}

// Decode is [Reserve] for the whole answer.
func (in *Incoming) Decode(answer []byte) error {
	if in.answers != nil {
		in.answers.received.Add(1)
	}
	return Reserve(in.ctx, answer)
}

// Close gives back the room for the answer's bytes.
func (in *Incoming) Close() {
	for _, release := range in.releases {
		release()
	}
}
