package runs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// maxSectionLines is how many lines a section of what is settled has. Nothing that is open is ever left out.
const maxSectionLines = 50

// sections go from what needs attention most. Each title is the strongest statement that its states support.
var sections = []struct {
	title  string
	states []api.State
}{
	{"Outcome unknown; these may have happened or may yet, so follow them and do not work round them", []api.State{api.Unknown, api.Escalated}},
	{"Sent, and not yet seen in the system of record", []api.State{api.Sending, api.Verifying}},
	{"Waiting; these have had no effect, and may still be sent", []api.State{api.AwaitingApproval, api.Queued}},
	{"Done, and read back from the system of record", []api.State{api.Verified}},
	{"Said to be done, and not confirmed by any readback", []api.State{api.Reported}},
	{"Did not happen, and no longer can", []api.State{api.Failed, api.Stopped}},
}

// formatAccount is an account in words. What others wrote is quoted on one line, so it cannot pass for our own.
func formatAccount(a api.Account, hidden int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Run %s is %s%s. It has %s and %s. %s\n", a.Name, a.Status, text.Prefixed(": ", a.Why),
		text.Count(int(a.Turns), "turn"), text.Count(int(a.Steps), "candidate"), summarize(a, hidden))
	section := func(title string, lines []string, most int) {
		if len(lines) > most {
			lines = slices.Concat([]string{text.Count(len(lines)-most, "earlier one") + ", left out here"}, lines[len(lines)-most:])
		}
		if lines != nil {
			b.WriteString("\n" + title + ":\n- " + strings.Join(lines, "\n- ") + "\n")
		}
	}
	for _, s := range sections {
		var lines []string
		for _, i := range a.Intents {
			if slices.Contains(s.states, i.State) {
				lines = append(lines, fmt.Sprintf("%s is %s%s", i.ID, i.State, text.When(i.Summary != "", ": "+escape.Text(fmt.Sprintf("%.300q", i.Summary)))))
			}
		}
		most := maxSectionLines
		if s.states[0].Open() {
			most = len(lines)
		}
		section(s.title, lines, most)
	}
	section("Refused, with nothing sent", refusalLines(a.Candidates), maxSectionLines)
	return b.String()
}

// summarize says that nothing changed only where the record shows it.
func summarize(a api.Account, hidden int) string {
	some := func(holds func(api.State) bool) bool {
		return slices.ContainsFunc(a.Intents, func(i api.Intent) bool { return holds(i.State) })
	}
	switch {
	case hidden > 0:
		return "This leaves out " + text.Count(hidden, "candidate") + " beyond the reader's authority, so it is not the whole story."
	case some(api.State.Open):
		return "It is not settled: some of what it proposed is still open."
	case some(api.State.Done):
		return "All that it proposed is settled."
	}
	return "Nothing that it proposed has changed anything."
}

// refusalLines has the latest of each line of equivalent candidates, if that was refused.
func refusalLines(steps []api.Step) (lines []string) {
	followed := map[string]bool{}
	for _, s := range steps {
		followed[s.Parent] = followed[s.Parent] || s.Relation == api.Equivalent
	}
	for _, s := range steps {
		if s.Intent == "" && s.Decision != api.Admitted && !followed[s.Candidate] {
			lines = append(lines, fmt.Sprintf("%s, %s, was %s: %v%s", s.Candidate, cmp.Or(s.Action, "an action that is not offered"), s.Decision, s.Reasons,
				text.When(s.Repeats > 0, ", and "+text.Count(s.Repeats, "time")+" before")))
		}
	}
	return lines
}
