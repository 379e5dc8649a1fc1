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
	principal = regexp.MustCompile(`^(person:|agent:|workload:|spiffe://)`)
	storyID   = regexp.MustCompile(`^(int|cand|state)_[0-9a-z]{26}$`)
	traceID   = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

// groups are the states that one choice of the search stands for.
var groups = map[string][]string{
	"open":    {"awaiting_approval", "queued", "sending", "verifying", "unknown", "escalated"},
	"doubt":   {"unknown", "escalated"},
	"refused": {"blocked", "paused", "conflict"},
}

// search reads the form. Its one box takes whatever a person has at hand, and knows each kind of name by its shape.
func (c *Console) search(v *visit) (s api.Search, err error) {
	field := func(name string) string {
		text := strings.TrimSpace(v.FormValue(name))
		if len(text) > 1024 || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			err = kernel.Invalidf("a search takes up to 1,024 bytes of text")
		}
		return text
	}
	s.Action, s.Case, s.States = field("action"), field("case"), groups[field("state")]
	switch q := field("q"); {
	case principal.MatchString(q):
		s.Principal = q
	case traceID.MatchString(q):
		s.Trace = q
	case c.Admitter.Releases().Active().Actions[q] != nil || strings.HasSuffix(q, "*"):
		s.Action = q
	default:
		s.Resource = q
	}
	if state := field("state"); slices.Contains(api.Standings(), state) {
		s.States = []string{state}
	} else if state != "" && s.States == nil {
		err = kernel.Invalidf("there is no state %.40q", state)
	}
	day := func(name string, days int) time.Time {
		t, unread := time.Parse(time.DateOnly, field(name))
		if unread == nil {
			return t.AddDate(0, 0, days)
		} else if field(name) != "" {
			err = kernel.Invalidf("write a day as 2026-01-31")
		}
		return time.Time{}
	}
	s.Since, s.Until = day("from", 0), day("to", 1)
	return s, err
}

func (c *Console) activity(v *visit) (templ.Component, error) {
	purview := c.Admitter.Releases().ReadScope(v.person)
	actions := slices.DeleteFunc(canon.Keys(c.Admitter.Releases().Active().Actions), func(name string) bool { return !purview.CanReadPolicy(name) })
	s, err := c.search(v)
	v.refusal = c.problem(err)
	if err != nil {
		return activityPage(v, actions, nil, 0), nil
	}
	if storyID.MatchString(s.Resource) {
		found, err := c.Review.FindEntry(v.Context(), v.person, s.Resource)
		return activityPage(v, actions, found, 0), err
	}
	found, next, err := c.Record.Search(v.Context(), v.person, s, v.cursor(), review.PageSize)
	return activityPage(v, actions, found, next), err
}
