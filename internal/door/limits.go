package door

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/pace"
)

const (
	// MaxRequests is how many requests one door has under way, waits included.
	MaxRequests = 4096
	// MaxWait is the longest that a request waits. A longer wait is cut to it.
	MaxWait = 2 * time.Minute
)

type limits struct {
	underWay atomic.Int64
	// Strangers are counted apart, so that their number cannot make the door forget its callers.
	callers, strangers pace.Callers
}

func (l *limits) enter() bool { return l.underWay.Add(1) <= MaxRequests }
func (l *limits) leave()      { l.underWay.Add(-1) }

func crowded() error {
	return Problem(http.StatusServiceUnavailable, "this door has %d requests under way, which is its limit; this one was not looked at", MaxRequests)
}
