package cli

import (
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

var when, either, prefixed, joined, count, oneLine = text.When, text.Either, text.Prefixed, text.JoinNonEmpty, text.Count, text.OneLine

func each[T, U any](all []T, f func(T) U) []U { return text.Map(all, f) }

func describeState(state api.State) string {
	return joined(": ", string(state), text.StateDescriptions[state])
}

func reasonLines(reasons []api.Reason) []string {
	return each(reasons, func(r api.Reason) string { return string(r.Code) + ": " + r.Message })
}

func formatTime(t time.Time) string {
	return when(!t.IsZero(), t.Local().Format("2006-01-02 15:04:05 MST"))
}

// truncate shortens a long summary, so that one row cannot push the others off the screen.
func truncate(summary string) string {
	const longest = 120
	if runes := []rune(summary); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return summary
}

func commaList(items []string) string { return strings.Join(items, ", ") }
