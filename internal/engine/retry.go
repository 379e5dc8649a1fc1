package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// This file retries the engine's own work after an error, such as a failed write to the database.
// Only the kernel decides whether a request is sent to a target again.

const (
	// backgroundRetryLimit is how long a job retries the write of an outcome. It should outlast a
	// database failover.
	backgroundRetryLimit = 5 * time.Minute
	// requestRetryLimit is that limit for a request, whose caller is waiting and can try again.
	requestRetryLimit = 10 * time.Second
	// failureBackoff is how long an intent waits after work on it has failed.
	failureBackoff = time.Second

	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 2 * time.Second
)

// writeWithRetry commits what a target has said, and retries with exponential backoff for up to
// limit. op must be idempotent. Cancelling ctx does not interrupt a write, and allows one more try.
func (e *Engine) writeWithRetry(ctx context.Context, limit time.Duration, op func(*store.WriteTx) error) error {
	giveUpAt := time.Now().Add(limit)
	for delay := minRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		lastTry := ctx.Err() != nil
		err := e.store.Write(context.WithoutCancel(ctx), op)
		_, denied := errors.AsType[*kernel.Denial](err)
		if err == nil || denied || errors.Is(err, ErrIntentLost) || lastTry || time.Until(giveUpAt) < delay {
			return err
		}
		deadline.Sleep(ctx, delay)
	}
}

// postpone logs that work on an intent failed, and moves the intent to the back of its queue so
// that it does not block the others.
func (e *Engine) postpone(ctx context.Context, queue store.Queue, id string, failure error) error {
	e.log.Error("work on an intent failed and will be retried", "intent", id, "error", failure)
	return e.store.Write(ctx, func(tx *store.WriteTx) error {
		tx.Postpone(queue, id, tx.Now().Add(failureBackoff))
		return nil
	})
}

// recoverPanic runs work and turns a panic into an error.
func recoverPanic(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return work()
}
