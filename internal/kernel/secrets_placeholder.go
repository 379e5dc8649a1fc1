package kernel

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// checkPlaceholders refuses a change whose arguments contain a redaction placeholder, which would overwrite the real
// value at the target. Doorsill never substitutes the real value, because the agent could then have a secret written
// anywhere.
func checkPlaceholders(action *release.Action, args canon.Object, state contract.State, undo *Undo) []api.Reason {
	if action.Effect == contract.Read {
		return nil
	}
	if undo != nil {
		// The arguments of an undo are built from stored data, not by an agent.
		return undo.Original.checkStoredPlaceholders(args)
	}
	marks := []string{redact.Placeholder}
	hidden := slices.Concat(state.Secrets, action.Sensitive(nil, state.Facts))
	if len(hidden) > 0 {
		// Error messages use the short mark, and a model may also shorten the placeholder to it.
		marks = append(marks, redact.Mark)
	}
	for _, mark := range marks {
		if name := argumentWithNewMark(mark, args, quotedLines(mark, state.Facts, hidden)); name != "" {
			return oneReason(api.InvalidArguments,
				"args.%s contains %s, which Doorsill shows in place of a secret; sending it would "+
					"overwrite the real value. Leave that text out: "+
					"edit only the parts that you can see, or ask a person to make this change",
				name, mark)
		}
	}
	return nil
}

// argumentWithNewMark returns the name of an argument that has a line containing the mark more often than quoted
// allows, or "" if there is none.
func argumentWithNewMark(mark string, args canon.Object, quoted map[string]int) string {
	for _, name := range canon.Keys(args) {
		for _, text := range redact.Texts(args[name]) {
			for line, count := range countLines(mark, text) {
				if count > quoted[line] {
					return name
				}
			}
		}
	}
	return ""
}

// quotedLines counts the lines of the real facts that happen to contain the mark, which an agent may therefore send.
// Each count is the highest in any one text. A line is left out if redaction produces an identical one, because the two
// cannot be told apart.
func quotedLines(mark string, facts canon.Object, hidden []string) map[string]int {
	quoted := map[string]int{}
	texts := redact.Texts(facts)
	for _, text := range texts {
		for line, count := range countLines(mark, text) {
			quoted[line] = max(quoted[line], count)
		}
	}
	if len(quoted) == 0 {
		return nil
	}
	redactor := redact.Labelled(func(int) string { return mark }, hidden...)
	for _, text := range texts {
		stored := countLines(mark, text)
		for line, shown := range countLines(mark, redactor.Text(text)) {
			if shown > stored[line] {
				delete(quoted, line)
			}
		}
	}
	return quoted
}

func countLines(mark, text string) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(text) {
		if strings.Contains(line, mark) {
			counts[strings.TrimSpace(line)]++
		}
	}
	return counts
}

// checkStoredPlaceholders refuses a value that contains the redaction mark, if it was built from an intent whose
// secrets are unavailable. Such an intent has no salt: it was stored by version 0.1.0, or encrypted under a key that
// has been lost.
func (i *Intent) checkStoredPlaceholders(made canon.Object) []api.Reason {
	if i.Binding.Salt != "" || !redact.Contains(made, redact.Mark) {
		return nil
	}
	return oneReason(api.PreconditionFailed,
		"%s was stored with %s in place of a secret, which must not be sent; propose this change again", i.ID, redact.Mark)
}

// ignoreIfRedacted treats a readback as unavailable if the intent's facts or arguments have lost their secrets. The
// readback would have compared the target's real answer with a redaction mark.
func (i *Intent) ignoreIfRedacted(o Observation) Observation {
	inputs := canon.Object{"facts": i.Binding.State.Facts, "args": i.Normal.Args}
	if i.checkStoredPlaceholders(inputs) != nil {
		o.ReadbackResult = contract.ReadbackResult{
			Finding: contract.Unavailable, Detail: "the intent was stored without a secret that its readback may need",
		}
	}
	return o
}
