package door

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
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

// ByID is the input of a route that names one thing. Its length is not in the pattern: Huma compiles
// that for each route, and a count such as {1,300} keeps a step in memory for every repeat.
type ByID struct {
	ID string `path:"id" pattern:"^[!-~]+$" maxLength:"300" patternDescription:"an id"`
}
