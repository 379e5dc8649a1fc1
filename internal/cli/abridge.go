package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/cli/screen"
)

// A text is long past either of these.
const (
	longLines = 12
	longBytes = 1000
)

// showForQuestion is a review that ends with what the answer turns on: the contract's notes and the consequence.
func (a *app) showForQuestion(i api.Intent, events []api.Event) {
	if i.Review == nil {
		a.showReview(i, events)
		return
	}
	short, cut := abridged(*i.Review)
	notes := short.Notes
	short.Notes, i.Review = nil, &short
	a.showReview(i, events)
	if cut {
		a.out.WholeField("In full", "doorsill intents show "+i.ID)
	}
	a.out.Gap()
	a.out.Field("Review", screen.Outline(notes)...)
	a.out.Field("Mind", when(slices.ContainsFunc(short.Claims, func(c api.Citation) bool { return c.ContradictedBy != nil }), "it rests on a claim that another contradicts"))
	a.out.Field("In short", i.Summary)
}

// abridged leaves out the long texts that tell a reviewer nothing more. Each
// line that would be sent and is not there already is still shown, once.
func abridged(r api.Review) (_ api.Review, cut bool) {
	var diffs, before, shown []string
	texts(r.Notes, func(key, text string) any {
		if key == "diff" {
			diffs = append(diffs, text)
		}
		return text
	})
	instead := func(text, why string) any {
		cut = true
		return canon.Object{"left_out": count(len(slices.Collect(strings.Lines(text))), "line") + ", " + why}
	}
	r.Facts = texts(r.Facts, func(_, text string) any {
		if before = append(before, text); diffs != nil && long(text) {
			return instead(text, "as it is now")
		}
		return text
	})
	r.Args = texts(r.Args, func(_, text string) any {
		if shown = append(shown, text); diffs != nil && long(text) && accountedFor(text, before, diffs) {
			return instead(text, "see the diff")
		}
		return text
	})
	r.Request = texts(r.Request, func(_, text string) any {
		if long(text) && slices.Contains(shown, text) {
			return instead(text, "as in the arguments")
		}
		return text
	})
	return r, cut
}

func long(text string) bool { return len(text) > longBytes || strings.Count(text, "\n") > longLines }

// accountedFor reports whether a text is what some diff makes of some fact, or of nothing.
func accountedFor(text string, facts, diffs []string) bool {
	return slices.ContainsFunc(append(facts, ""), func(fact string) bool {
		return slices.Contains(diffs, string(diff.Diff("before", []byte(fact), "after", []byte(text))))
	})
}

// texts replaces each text in a document.
func texts(document json.RawMessage, replace func(key, text string) any) json.RawMessage {
	var visit func(key string, value any) any
	visit = func(key string, value any) any {
		switch v := value.(type) {
		case string:
			return replace(key, v)
		case map[string]any:
			for key, inner := range v {
				v[key] = visit(key, inner)
			}
		case []any:
			for n, inner := range v {
				v[n] = visit(key, inner)
			}
		}
		return value
	}
	var value any
	if canon.Decode(document, &value) != nil {
		return document
	}
	return canon.Encode(visit("", value))
}
