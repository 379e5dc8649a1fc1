//go:build !linux && !darwin

package deadline

import (
	"errors"
	"time"
)

func setRetransmitTimeout(uintptr, time.Duration) error { return errors.ErrUnsupported }
