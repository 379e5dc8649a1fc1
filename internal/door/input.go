package door

import (
	"strconv"
	"time"

	"github.com/doorsill/doorsill/api"
)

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
