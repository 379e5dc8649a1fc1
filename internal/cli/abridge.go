package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/screen"
	words "github.com/doorsill/doorsill/internal/kernel/text"
)

// A text is long past either of these.
const (
	maxShownLines = 12
	maxShownBytes = 1000
)

// showReviewForPrompt is a review that ends with what the answer turns on: the contract's notes and the consequence.
func (a *app) showReviewForPrompt(i api.Intent, events []api.Event) {
	if i.Review == nil {
		a.showReview(i, events)
		return
	}
	short, cut := abridgeReview(*i.Review)
	notes := short.Notes
	short.Notes, i.Review = nil, &short
	a.showReview(i, events)
	if cut {
		a.out.UnwrappedField("In full", "doorsill intents show "+i.ID)
	}
	a.out.BlankLine()
	a.out.Field("Review", screen.Outline(notes)...)
	a.out.Field("Mind", when(slices.ContainsFunc(short.Claims, func(c api.Citation) bool { return c.ContradictedBy != nil }), "it rests on a claim that another contradicts"))
	a.out.Field("In short", i.Summary)
}

// abridgeReview leaves out the long texts that tell a reviewer nothing more. Each
// line that would be sent and is not there already is still shown, once.
func abridgeReview(whole api.Review) (r api.Review, cut bool) {
	var diffs, before []string
	words.ReplaceStrings(whole.Notes, func(path, text string) any {
		if strings.HasSuffix(path, ".diff") {
			diffs = append(diffs, text)
		}
		return text
	})
	words.ReplaceStrings(whole.Facts, func(_, text string) any {
		before = append(before, text)
		return text
	})
	r = words.DeduplicateReview(whole)
	without := func(document json.RawMessage, why string, needless func(string) bool) json.RawMessage {
		return words.ReplaceStrings(document, func(_, text string) any {
			if diffs == nil || !isLongText(text) || !needless(text) {
				return text
			}
			cut = true
			return words.Omitted(text, why)
		})
	}
	r.Facts = without(r.Facts, "as it is now", func(string) bool { return true })
	r.Args = without(r.Args, "see the diff", func(text string) bool { return isCoveredByDiff(text, before, diffs) })
	return r, cut
}

func isLongText(text string) bool {
	return len(text) > maxShownBytes || strings.Count(text, "\n") > maxShownLines
}

// isCoveredByDiff reports whether a text is what some diff makes of some fact, or of nothing.
func isCoveredByDiff(text string, facts, diffs []string) bool {
	return slices.ContainsFunc(append(facts, ""), func(fact string) bool {
		return slices.Contains(diffs, string(diff.Diff("before", []byte(fact), "after", []byte(text))))
	})
}
