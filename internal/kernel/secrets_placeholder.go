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

// checkPlaceholders refuses a change that would send a placeholder in place of a hidden value. The
// value is never put back: the agent could then have it written wherever it likes.
func checkPlaceholders(action *release.Action, args canon.Object, state contract.State, undo *Undo) []api.Reason {
	if action.Effect == contract.Read {
		return nil
	}
	if undo != nil { // its arguments are made from what was stored, and not by an agent
		return undo.Original.checkStoredPlaceholders(args)
	}
	marks := []string{redact.Placeholder}
	hidden := slices.Concat(state.Secrets, action.Sensitive(nil, state.Facts))
	if len(hidden) > 0 {
		marks = append(marks, redact.Mark) // which errors have, and a model may shorten the other to
	}
	for _, mark := range marks {
		if name := argumentAdding(mark, args, quotedLines(mark, state.Facts, hidden)); name != "" {
			return []api.Reason{reason(api.InvalidArguments, "args.%s contains %s, which Doorsill shows in place of a secret; sending it would "+
				"overwrite the real value. Leave that text out: edit only the parts that you can see, or ask a person to make this change", name, mark)}
		}
	}
	return nil
}

// argumentAdding names an argument that has a line with the mark more often than the state quotes that line.
func argumentAdding(mark string, args canon.Object, quoted map[string]int) string {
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

// quotedLines counts the lines with the mark that the real facts have, in the text that has most of each.
// It leaves out a line that also stands for a hidden value, since nothing tells the two apart.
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

// checkStoredPlaceholders refuses a value that was made from an intent whose secrets are gone. That
// is one without a salt: version 0.1.0 stored it, or it was encrypted under a key that has been lost.
func (i *Intent) checkStoredPlaceholders(made canon.Object) []api.Reason {
	if i.Binding.Salt != "" || !redact.Contains(made, redact.Mark) {
		return nil
	}
	return []api.Reason{reason(api.PreconditionFailed, "%s was stored with %s in place of a secret, which must not be sent; make this change anew", i.ID, redact.Mark)}
}

// discountIfRedacted takes nothing from a readback that was made of facts whose secrets are
// gone. It would have compared the target's real answer with a mark.
func (i *Intent) discountIfRedacted(o Observation) Observation {
	rests := canon.Object{"facts": i.Binding.Seen.Facts, "args": i.Normal.Args}
	if i.checkStoredPlaceholders(rests) != nil {
		o.ReadbackResult = contract.ReadbackResult{Finding: contract.Unavailable, Detail: "the intent was stored without a secret that its readback may need"}
	}
	return o
}
