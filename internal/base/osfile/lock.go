package osfile

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const lockRetryInterval = 10 * time.Millisecond

// ErrLocked is returned by [Lock] if another process still holds the lock when the context ends.
var ErrLocked = errors.New("another process holds the lock")

// Lock takes an exclusive lock on the file at path, creating it if needed, and waits until ctx ends.
// The operating system releases the lock when the process exits, even if it is killed.
//
// It uses flock on Unix and LockFileEx on Windows, as version 0.1.0 did. That must not change, or
// servers of two versions could use one data folder at once.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR))
	_, err = lock.TryLockContext(ctx, lockRetryInterval)
	if err != nil && errors.Is(err, ctx.Err()) {
		return nil, ErrLocked
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}
