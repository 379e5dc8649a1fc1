// Package scorecard asks, of each of seven things, whether it would outlast the agent's runtime.
// A score is computed from evidence, and is never claimed. The weakest governs.
package scorecard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Fresh is how long ago a test may have run.
const Fresh = 24 * time.Hour

// Primitive is one of the seven, and the question that it stands for.
type Primitive struct{ Name, Question string }

// Primitives lists them.
var Primitives = []Primitive{
	{"identity", "Who asked, which agent proposed, and what executed?"},
	{"state", "On what state of the record was it decided?"},
	{"context", "Which claims did it rest on, from where, and were they current?"},
	{"action", "Under exactly which contract, with which arguments?"},
	{"authority", "Under which grant and approvals?"},
	{"evidence", "What observed effect is the decision joined to?"},
	{"recovery", "How is an attempt in doubt settled?"},
}

// Card is the scores of one system.
type Card struct {
	System string  `json:"system"`
	Scores []Score `json:"scores"`
	// Effective is the least of them.
	Effective int `json:"effective"`
}

// Score is that of one primitive.
type Score struct {
	Primitive string `json:"primitive"`
	Score     int    `json:"score"`
	// Shown is the tests that passed, and Gaps all that keeps it from a 2.
	Shown []string `json:"shown"`
	Gaps  []string `json:"gaps"`
	Owner string   `json:"owner,omitempty"`
	Until string   `json:"until,omitempty"`
}

// Sheet is a filled-in file.
type Sheet struct {
	system string
	rows   map[string]row
}

type row struct {
	owned       bool
	test, owner string
	passedAt    time.Time
	// until is the last day of the remedy, in UTC.
	until time.Time
}

// ReadSheet reads one that scores another system, or with own, one that only names remedies. Its error is [source.Faults].
func ReadSheet(name string, text []byte, own bool) (Sheet, error) {
	var faults yamlfile.Diagnostics
	root, sheet := yamlfile.Parse(name, text, &faults), Sheet{rows: map[string]row{}}
	if root == nil {
		return sheet, faults
	}
	top, fields := []string{"version"}, []string{"owner", "until"}
	for _, p := range Primitives {
		top = append(top, p.Name)
	}
	if !own {
		top, fields = append(top, "system"), append(fields, "owned", "test", "passed_at")
	}
	root.AllowKeys(top...).Require("version", "start the file with version: 1").Int(1, 1, 1)
	if !own {
		sheet.system = root.RequireNonEmpty("system", "name the system").Text()
	}
	for _, p := range Primitives {
		n := filled(root.Get(p.Name)).AllowKeys(fields...)
		sheet.rows[p.Name] = row{
			owned: filled(n.Get("owned")).Bool(), test: strings.TrimSpace(filled(n.Get("test")).Text()), owner: strings.TrimSpace(filled(n.Get("owner")).Text()),
			passedAt: moment(filled(n.Get("passed_at")), time.RFC3339, "2030-01-07T09:00:00Z"), until: moment(filled(n.Get("until")), time.DateOnly, "2030-03-31"),
		}
	}
	if faults.HasErrors() {
		return sheet, faults.Sorted()
	}
	return sheet, nil
}

// filled takes a field that was left blank as absent.
func filled(n *yamlfile.Node) *yamlfile.Node {
	if n.Value() == nil {
		n.Mute()
	}
	return n
}

func moment(n *yamlfile.Node, layout, example string) time.Time {
	t, err := time.Parse(layout, n.Text())
	if err != nil {
		n.Errorf("must be as in %s", example)
	}
	return t
}

// Template is a sheet to fill in.
func Template() string {
	text := []byte(`# Imagine that the agent's runtime is deleted, console and all. Of each question: is the answer
# in a record that you own, and which test has just shown that? If not, who will mend it, by when?
version: 1
system:
`)
	for _, p := range Primitives {
		text = fmt.Appendf(text, "\n# %s\n%s:\n  owned: false\n  test:\n  passed_at:\n  owner:\n  until:\n", p.Question, p.Name)
	}
	return string(text)
}

// Score scores the other system that the sheet describes.
func (s Sheet) Score(now time.Time) Card {
	shown, gaps := findings{}, findings{}
	for name, r := range s.rows {
		if !r.owned {
			gaps.add(name, "it is not owned")
		}
		switch age := now.Sub(r.passedAt); {
		case r.test == "" || r.passedAt.IsZero():
			gaps.add(name, "no test is named with the time that it passed")
		case age < -time.Minute:
			gaps.add(name, "%s is said to have passed in the future", r.test)
		case age > Fresh:
			gaps.add(name, "%s last passed on %s, which is more than a day ago", r.test, r.passedAt.Format(time.DateOnly))
		default:
			shown.add(name, "%s, on the sheet's word", r.test)
		}
	}
	return s.card(s.system, shown, gaps, now)
}

// findings has sentences by primitive, each once.
type findings map[string][]string

func (f findings) add(primitive, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(f[primitive], text) {
		f[primitive] = append(f[primitive], text)
	}
}

func (s Sheet) card(system string, shown, gaps findings, now time.Time) Card {
	card := Card{System: system, Effective: 2}
	for _, p := range Primitives {
		r, score := s.rows[p.Name], Score{Primitive: p.Name, Shown: append([]string{}, shown[p.Name]...), Gaps: append([]string{}, gaps[p.Name]...)}
		switch {
		case len(score.Gaps) == 0 && len(score.Shown) > 0:
			score.Score = 2
		case r.owner == "" || r.until.IsZero():
			score.Gaps = append(score.Gaps, "no owner and end date are named for that")
		case !now.Before(r.until.AddDate(0, 0, 1)):
			score.Gaps = append(score.Gaps, fmt.Sprintf("%s was to mend that by %s", r.owner, r.until.Format(time.DateOnly)))
		default:
			score.Score, score.Owner, score.Until = 1, r.owner, r.until.Format(time.DateOnly)
		}
		card.Scores, card.Effective = append(card.Scores, score), min(card.Effective, score.Score)
	}
	return card
}
