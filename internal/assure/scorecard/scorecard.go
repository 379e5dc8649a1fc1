// Package scorecard implements `doorsill scorecard`. It scores seven areas, called primitives, by whether they would
// survive the deletion of the agent's runtime. Scores are computed from test results and cannot be entered directly.
// The lowest of the seven is the effective score.
//
// [Sheet.ScoreRelease] scores a release, [Sheet.Score] scores another system, and [Drill] checks an exported record.
package scorecard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// maxTestAge is how long a passed test counts.
const maxTestAge = 24 * time.Hour

// primitives lists the seven areas, each with the drill's question and the method that answers it.
var primitives = []struct {
	Name, Question string
	answer         func(sentIntent) (string, error)
}{
	{"identity", "Who asked, which agent proposed, and what executed it?", sentIntent.identity},
	{"state", "On what state was it decided?", sentIntent.state},
	{"context", "Which claims did it rely on, where did they come from, and were they current?", sentIntent.context},
	{"action", "Which exact contract and arguments were used?", sentIntent.contract},
	{"authority", "Which grant and approvals allowed it?", sentIntent.authority},
	{"evidence", "Which observed effect belongs to the decision?", sentIntent.effect},
	{"recovery", "How is an attempt in doubt settled?", sentIntent.recovery},
}

// Card holds the scores of one system.
type Card struct {
	System string  `json:"system"`
	Scores []Score `json:"scores"`
	// Effective is the lowest score.
	Effective int `json:"effective"`
}

// Score is the score of one primitive, from 0 to 2.
type Score struct {
	Primitive string `json:"primitive"`
	Score     int    `json:"score"`
	// Passed lists the tests that passed, and Gaps lists everything that prevents a score of 2.
	Passed []string `json:"shown"`
	Gaps   []string `json:"gaps"`
	Owner  string   `json:"owner,omitempty"`
	Until  string   `json:"until,omitempty"`
}

// Sheet is a parsed scorecard file. It describes another system, or only names the remedies for a release's gaps.
type Sheet struct {
	system string
	rows   map[string]row
}

type row struct {
	owned       bool
	test, owner string
	passedAt    time.Time
	// until is the last day on which the gap may be fixed, in UTC.
	until time.Time
}

// ReadSheet parses a file that describes another system, or with remediesOnly, a file that only has owners and
// deadlines. Its error is a [yamlfile.Diagnostics].
func ReadSheet(name string, text []byte, remediesOnly bool) (Sheet, error) {
	var diagnostics yamlfile.Diagnostics
	root, sheet := yamlfile.Parse(name, text, &diagnostics), Sheet{rows: map[string]row{}}
	if root == nil {
		return sheet, diagnostics
	}
	top, fields := []string{"version"}, []string{"owner", "until"}
	for _, p := range primitives {
		top = append(top, p.Name)
	}
	if !remediesOnly {
		top, fields = append(top, "system"), append(fields, "owned", "test", "passed_at")
	}
	root.AllowKeys(top...).Require("version", "start the file with version: 1").Int(1, 1, 1)
	if !remediesOnly {
		sheet.system = root.RequireNonEmpty("system", "name the system").Text()
	}
	for _, p := range primitives {
		n := optional(root.Get(p.Name)).AllowKeys(fields...)
		sheet.rows[p.Name] = row{
			owned: optional(n.Get("owned")).Bool(), test: strings.TrimSpace(optional(n.Get("test")).Text()),
			owner:    strings.TrimSpace(optional(n.Get("owner")).Text()),
			passedAt: readTime(optional(n.Get("passed_at")), time.RFC3339, "2030-01-07T09:00:00Z"),
			until:    readTime(optional(n.Get("until")), time.DateOnly, "2030-03-31"),
		}
	}
	if diagnostics.HasErrors() {
		return sheet, diagnostics.Sorted()
	}
	return sheet, nil
}

// optional suppresses errors about a field that was left blank, so that it counts as absent.
func optional(n *yamlfile.Node) *yamlfile.Node {
	if n.Value() == nil {
		n.Mute()
	}
	return n
}

func readTime(n *yamlfile.Node, layout, example string) time.Time {
	t, err := time.Parse(layout, n.Text())
	if err != nil {
		n.Errorf("must have the form %s", example)
	}
	return t
}

// Template returns an empty sheet for another system.
func Template() string {
	text := []byte(`# Suppose that the agent's runtime and its console are deleted. For each question: is the answer in a
# record that you own, and which test has just confirmed that? If not, who will fix that, and by when?
version: 1
system:
`)
	for _, p := range primitives {
		text = fmt.Appendf(text, "\n# %s\n%s:\n  owned: false\n  test:\n  passed_at:\n  owner:\n  until:\n", p.Question,
			p.Name)
	}
	return string(text)
}

// Score scores the other system that the sheet describes.
func (s Sheet) Score(now time.Time) Card {
	passed, gaps := findings{}, findings{}
	for name, r := range s.rows {
		if !r.owned {
			gaps.add(name, "it is not owned")
		}
		switch age := now.Sub(r.passedAt); {
		case r.test == "" || r.passedAt.IsZero():
			gaps.add(name, "test or passed_at is missing")
		case age < -time.Minute:
			gaps.add(name, "the passed_at of %s is in the future", r.test)
		case age > maxTestAge:
			gaps.add(name, "%s last passed on %s, which is more than a day ago", r.test, r.passedAt.Format(time.DateOnly))
		default:
			passed.add(name, "%s, according to the file", r.test)
		}
	}
	return s.card(s.system, passed, gaps, now)
}

// findings maps each primitive to a list of distinct messages.
type findings map[string][]string

func (f findings) add(primitive, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(f[primitive], text) {
		f[primitive] = append(f[primitive], text)
	}
}

// card scores each primitive: 2 if a test passed and there is no gap, otherwise 1 if the sheet has an owner and a
// deadline that has not passed, and otherwise 0.
func (s Sheet) card(system string, passed, gaps findings, now time.Time) Card {
	card := Card{System: system, Effective: 2}
	for _, p := range primitives {
		r := s.rows[p.Name]
		score := Score{
			Primitive: p.Name, Passed: append([]string{}, passed[p.Name]...), Gaps: append([]string{}, gaps[p.Name]...),
		}
		switch {
		case len(score.Gaps) == 0 && len(score.Passed) > 0:
			score.Score = 2
		case r.owner == "" || r.until.IsZero():
			score.Gaps = append(score.Gaps, "the gap has no owner and deadline")
		case !now.Before(r.until.AddDate(0, 0, 1)):
			score.Gaps = append(score.Gaps, fmt.Sprintf("%s was to fix this by %s", r.owner, r.until.Format(time.DateOnly)))
		default:
			score.Score, score.Owner, score.Until = 1, r.owner, r.until.Format(time.DateOnly)
		}
		card.Scores, card.Effective = append(card.Scores, score), min(card.Effective, score.Score)
	}
	return card
}
