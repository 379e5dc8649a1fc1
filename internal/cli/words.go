package cli

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

var when, either, prefixed, joined, count, written = text.When, text.Either, text.Prefixed, text.Joined, text.Count, text.Written

func each[T, U any](all []T, f func(T) U) []U { return text.Each(all, f) }

func stateWords(state api.State) string { return joined(": ", string(state), text.Meanings[state]) }

func reasonLines(reasons []api.Reason) []string {
	return each(reasons, func(r api.Reason) string { return string(r.Code) + ": " + r.Message })
}

func moment(t time.Time) string {
	return when(!t.IsZero(), t.Local().Format("2006-01-02 15:04:05 MST"))
}

// clip keeps one intent from pushing the others off the screen.
func clip(summary string) string {
	const longest = 120
	if runes := []rune(summary); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return summary
}
