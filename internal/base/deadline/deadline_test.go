package deadline

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleepPastDeadlineEndsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		// While the machine sleeps, only the wall clock advances.
		awake := wallClock
		defer func() { wallClock = awake }()
		wallClock = func() time.Time { return awake().Add(2 * time.Hour) }
		if !errors.Is(Err(parent), context.DeadlineExceeded) {
			t.Errorf("a call could start: %v", Err(parent))
		}
		ctx, stop := WithWallClock(parent)
		<-ctx.Done()
		stop()
		synctest.Wait()
		if parent.Err() != nil {
			t.Error("the call went on until its timer ran")
		}
	})
}

func TestOrdinaryTimeoutKeepsItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, cancel := context.WithTimeout(t.Context(), 4*pollEvery)
		defer cancel()
		ctx, stop := WithWallClock(parent)
		defer stop()
		<-ctx.Done()
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			t.Error(ctx.Err())
		}
	})
}
