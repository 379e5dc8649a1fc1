package door

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/api"
)

const (
	// MaxRequests is how many requests one door has under way, waits included.
	MaxRequests = 4096
	// MaxWait is the longest that a request waits. A longer wait is cut to it.
	MaxWait = 2 * time.Minute

	maxCallers = 50_000
)

type limits struct {
	underWay atomic.Int64
	mu       sync.Mutex
	callers  map[string]*rate.Limiter
}

func (l *limits) enter() bool { return l.underWay.Add(1) <= MaxRequests }
func (l *limits) leave()      { l.underWay.Add(-1) }

func (l *limits) allow(caller string, perSecond int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.callers[caller] == nil {
		if l.callers == nil || len(l.callers) >= maxCallers { // forgetting costs one burst each
			l.callers = map[string]*rate.Limiter{}
		}
		l.callers[caller] = rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
	}
	return l.callers[caller].Allow()
}

// Wait is a wait that a caller asked for, within the limit.
type Wait struct {
	time.Duration
	Given bool // keeps 0s from being taken for no value, which has a default
}

// UnmarshalText reads a duration.
func (w *Wait) UnmarshalText(text []byte) error {
	asked, err := api.ParseDuration(string(text))
	w.Duration, w.Given = min(asked, MaxWait), true
	return err
}

// Paging is the query of a list.
type Paging struct {
	After int64 `query:"after" minimum:"0" doc:"The next of the page before."`
	Limit int   `query:"limit" minimum:"1" maximum:"500" default:"100"`
}

// Cursor spells the cursor of the next page, which is zero after the last.
func Cursor(next int64) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatInt(next, 10)
}

// ByID is the input of a route that names one thing.
type ByID struct {
	ID string `path:"id" pattern:"^[!-~]{1,300}$" patternDescription:"an id"`
}
