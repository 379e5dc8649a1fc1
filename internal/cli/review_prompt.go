package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// A text that exceeds either of these limits counts as long.
const (
	maxShownLines = 12
	maxShownBytes = 1000
)

// showReviewForPrompt shows an intent just before a question about it. The contract's notes and the summary come last,
// so that they are still on the screen when the person answers.
func (out printer) showReviewForPrompt(i api.Intent, events []api.Event) {
	if i.Review == nil {
		out.showReview(i, events)
		return
	}
	short, cut := abridgeReview(*i.Review)
	notes := short.Notes
	short.Notes, i.Review = nil, &short
	out.showReview(i, events)
	if cut {
		out.UnwrappedField("In full", "doorsill intents show "+i.ID)
	}
	out.BlankLine()
	out.showDocument("Review", notes)
	if slices.ContainsFunc(short.Claims, func(c api.Citation) bool { return c.ContradictedBy != nil }) {
		out.Field("Warning", "it relies on a claim that another claim contradicts")
	}
	out.Field("In short", i.Summary)
}

// abridgeReview omits long texts that a diff in the notes makes redundant, and reports whether it omitted any. Every
// new line that would be sent is still shown once.
func abridgeReview(whole api.Review) (r api.Review, cut bool) {
	var diffs, before []string
	text.ReplaceStrings(whole.Notes, func(path, s string) any {
		if strings.HasSuffix(path, ".diff") {
			diffs = append(diffs, s)
		}
		return s
	})
	text.ReplaceStrings(whole.Facts, func(_, s string) any {
		before = append(before, s)
		return s
	})
	r = text.DeduplicateReview(whole)
	without := func(document json.RawMessage, why string, redundant func(string) bool) json.RawMessage {
		return text.ReplaceStrings(document, func(_, s string) any {
			if diffs == nil || !isLongText(s) || !redundant(s) {
				return s
			}
			cut = true
			return text.Omitted(s, why)
		})
	}
	r.Facts = without(r.Facts, "as it is now", func(string) bool { return true })
	r.Args = without(r.Args, "see the diff", func(s string) bool { return isCoveredByDiff(s, before, diffs) })
	return r, cut
}

func isLongText(text string) bool {
	return len(text) > maxShownBytes || strings.Count(text, "\n") > maxShownLines
}

// isCoveredByDiff reports whether one of the diffs is exactly the change from one of the facts, or from an empty text,
// to text.
func isCoveredByDiff(text string, facts, diffs []string) bool {
	return slices.ContainsFunc(append(facts, ""), func(fact string) bool {
		return slices.Contains(diffs, string(diff.Diff("before", []byte(fact), "after", []byte(text))))
	})
}
