package console

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/review"
)

var (
	principalID = regexp.MustCompile(`^(person:|agent:|workload:|spiffe://)`)
	entryID     = regexp.MustCompile(`^(int|cand|state)_[0-9a-z]{26}$`)
	traceID     = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

// stateGroups maps the search form's extra choices to the states that they cover.
var stateGroups = map[string][]string{
	"open":    {"awaiting_approval", "queued", "sending", "verifying", "unknown", "escalated"},
	"doubt":   {"unknown", "escalated"},
	"refused": {"blocked", "paused", "conflict"},
}

// parseSearch reads the search form. The field q takes a principal, trace id, action or resource, which are told
// apart by their format.
func (c *Console) parseSearch(v *request) (s api.Search, err error) {
	field := func(name string) string { return strings.TrimSpace(v.FormValue(name)) }
	for _, name := range []string{"q", "action", "case", "state", "from", "to"} {
		if value := field(name); len(value) > 1024 || !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return s, kernel.Invalidf("a search takes up to 1,024 bytes of text")
		}
	}
	s = api.Search{Action: field("action"), Case: field("case"), States: stateGroups[field("state")]}
	switch q := field("q"); {
	case principalID.MatchString(q):
		s.Principal = q
	case traceID.MatchString(q):
		s.Trace = q
	case c.engine.Releases().Active().Actions[q] != nil || strings.HasSuffix(q, "*"):
		s.Action = q
	default:
		s.Resource = q
	}
	if state := field("state"); slices.Contains(api.Standings(), state) {
		s.States = []string{state}
	} else if state != "" && s.States == nil {
		return s, kernel.Invalidf("there is no state %.40q", state)
	}
	s.Since, err = parseDay(field("from"), 0)
	if err != nil {
		return s, err
	}
	s.Until, err = parseDay(field("to"), 1) // include the last day
	return s, err
}

// parseDay returns the start of a day plus addDays, or the zero time if day is empty.
func parseDay(day string, addDays int) (time.Time, error) {
	if day == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return time.Time{}, kernel.Invalidf("write a day as 2026-01-31")
	}
	return t.AddDate(0, 0, addDays), nil
}

func (c *Console) activity(v *request) (templ.Component, error) {
	scope := c.engine.Releases().ReadScope(v.person)
	actions := canon.Keys(c.engine.Releases().Active().Actions)
	actions = slices.DeleteFunc(actions, func(name string) bool { return !scope.CanReadPolicy(name) })
	s, err := c.parseSearch(v)
	v.refusal = c.problem(err)
	if err != nil {
		return activityPage(v, actions, nil, 0), nil
	}
	if entryID.MatchString(s.Resource) {
		found, err := c.services.Review.FindEntry(v.Context(), v.person, s.Resource)
		return activityPage(v, actions, found, 0), err
	}
	found, next, err := c.services.Record.Search(v.Context(), v.person, s, v.cursor(), review.PageSize)
	return activityPage(v, actions, found, next), err
}
