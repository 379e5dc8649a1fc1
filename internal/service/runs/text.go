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

// maxSectionLines limits each section of closed intents or refusals. Open intents are never left out.
const maxSectionLines = 50

// sections lists the most urgent first. Each title claims no more than its states prove.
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

// formatAccount renders an account as text for a model. Untrusted text is quoted on one line, so that it cannot be
// mistaken for Doorsill's own.
func formatAccount(a api.Account, hidden int) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Run %s is %s%s. It has %s and %s. %s\n", a.Name, a.Status, text.Prefixed(": ", a.Why),
		text.Count(int(a.Turns), "turn"), text.Count(int(a.Steps), "candidate"), summarize(a, hidden))
	section := func(title string, lines []string, limit int) {
		if len(lines) > limit {
			lines = slices.Concat([]string{text.Count(len(lines)-limit, "earlier one") + ", left out here"}, lines[len(lines)-limit:])
		}
		if lines != nil {
			b.WriteString("\n" + title + ":\n- " + strings.Join(lines, "\n- ") + "\n")
		}
	}
	for _, s := range sections {
		var lines []string
		for _, i := range a.Intents {
			if slices.Contains(s.states, i.State) {
				summary := text.When(i.Summary != "", ": "+escape.Text(fmt.Sprintf("%.300q", i.Summary)))
				lines = append(lines, fmt.Sprintf("%s is %s%s", i.ID, i.State, summary))
			}
		}
		limit := maxSectionLines
		if s.states[0].Open() {
			limit = len(lines)
		}
		section(s.title, lines, limit)
	}
	section("Refused, with nothing sent", refusalLines(a.Candidates), maxSectionLines)
	return b.String()
}

// summarize returns the overall status. It says that nothing changed only if the record proves it.
func summarize(a api.Account, hidden int) string {
	anyIntent := func(matches func(api.State) bool) bool {
		return slices.ContainsFunc(a.Intents, func(i api.Intent) bool { return matches(i.State) })
	}
	switch {
	case hidden > 0:
		return "This leaves out " + text.Count(hidden, "candidate") + " beyond the reader's authority, so it is incomplete."
	case anyIntent(api.State.Open):
		return "It is not settled: some of what it proposed is still open."
	case anyIntent(api.State.Done):
		return "All that it proposed is settled."
	}
	return "Nothing that it proposed has changed anything."
}

// refusalLines describes the refused candidates. Of a series of equivalent candidates it considers only the last.
func refusalLines(steps []api.Step) (lines []string) {
	repeated := map[string]bool{}
	for _, s := range steps {
		repeated[s.Parent] = repeated[s.Parent] || s.Relation == api.Equivalent
	}
	for _, s := range steps {
		if s.Intent == "" && s.Decision != api.Admitted && !repeated[s.Candidate] {
			action := cmp.Or(s.Action, "an action that is not offered")
			repeats := text.When(s.Repeats > 0, ", and "+text.Count(s.Repeats, "time")+" before")
			lines = append(lines, fmt.Sprintf("%s, %s, was %s: %v%s", s.Candidate, action, s.Decision, s.Reasons, repeats))
		}
	}
	return lines
}
