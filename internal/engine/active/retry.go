package active

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// BackgroundRetry is how long background work retries the write of an outcome. It should outlast a failover.
	BackgroundRetry = 5 * time.Minute
	// RequestRetry is that for a caller who waits, and can ask again.
	RequestRetry = 10 * time.Second
	// FailurePause is how long an intent waits after work on it has failed.
	FailurePause = time.Second

	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 2 * time.Second
)

// ErrIntentLost says that an intent or an attempt that was committed is gone, as after a failover that lost commits.
var ErrIntentLost = errors.New("the database no longer has the intent or its attempt")

// WriteOutcome commits what a target has said, and retries with backoff for up to limit. The end
// of ctx does not interrupt a try, and is followed by a last one. Op must be idempotent.
func (d *Releases) WriteOutcome(ctx context.Context, limit time.Duration, op func(*store.Tx) error) error {
	deadline := time.Now().Add(limit)
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		last := ctx.Err() != nil
		err := d.Store.Write(context.WithoutCancel(ctx), op)
		_, denied := errors.AsType[*kernel.Denial](err)
		if err == nil || denied || errors.Is(err, ErrIntentLost) || last || time.Until(deadline) < delay {
			return err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
}

// Postpone moves an intent on which work has failed to the back of its queue, so that it holds up no other.
func (d *Releases) Postpone(ctx context.Context, queue store.Queue, id string, failure error) error {
	d.Log.Error("work on an intent failed, and will be taken up again", "intent", id, "error", failure)
	return d.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Postpone(queue, id, tx.Now().Add(FailurePause))
		return nil
	})
}

// Guard turns a panic of work into an error.
func Guard(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return work()
}
