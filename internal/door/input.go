package door

import (
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Wait is the value of a wait query parameter, capped at [MaxWait].
type Wait struct {
	time.Duration
	Given bool // distinguishes an explicit 0s from no value, which gets the default
}

// UnmarshalText parses a duration and caps it.
func (w *Wait) UnmarshalText(text []byte) error {
	asked, err := api.ParseDuration(string(text))
	w.Duration, w.Given = min(asked, MaxWait), true
	return err
}

// Paging has the query parameters of a paginated list.
type Paging struct {
	After int64 `query:"after" minimum:"0" doc:"The value of next in the previous page."`
	Limit int   `query:"limit" minimum:"1" maximum:"500" default:"100"`
}

// Cursor formats the cursor of the next page. It returns "" for zero, which means that there is no next page.
func Cursor(next int64) string {
	if next == 0 {
		return ""
	}
	return strconv.FormatInt(next, 10)
}

// ByID is the input of a route with an {id} in its path. The length limit is not part of the pattern, because huma
// compiles the pattern for each route, and a count such as {1,300} takes memory for every repetition.
type ByID struct {
	ID string `path:"id" pattern:"^[!-~]+$" maxLength:"300" patternDescription:"an id"`
}

// checkParameters rejects a malformed query, and a parameter or Idempotency-Key that is given twice. Huma would use
// part of such input and silently ignore the rest.
func checkParameters(r *http.Request) error {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Problem(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	given["Idempotency-Key"] = r.Header.Values("Idempotency-Key")
	for name, values := range given {
		if len(values) > 1 {
			return Problem(http.StatusBadRequest, "%.100s is given %d times; give it once", name, len(values))
		}
	}
	return nil
}
