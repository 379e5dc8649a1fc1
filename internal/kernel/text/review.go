package text

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// DeduplicateReview replaces each repeat of a long text in a review with a note that says where it first appears.
func DeduplicateReview(r api.Review) api.Review {
	firstSeen := map[string]string{}
	shorten := func(document json.RawMessage) json.RawMessage {
		return ReplaceStrings(document, func(_, text string) any {
			switch {
			case len(text) <= 1000 && strings.Count(text, "\n") < 4:
			case firstSeen[text] != "":
				return Omitted(text, "the same as "+firstSeen[text])
			case firstSeen[normalizePatch(text)] != "":
				return Omitted(text, "the same change as "+firstSeen[normalizePatch(text)])
			}
			return text
		})
	}
	note := func(name string, document json.RawMessage) {
		ReplaceStrings(document, func(path, text string) any {
			for _, key := range []string{text, normalizePatch(text)} {
				firstSeen[key] = cmp.Or(firstSeen[key], name+path)
			}
			return text
		})
	}
	args := r.Args
	note("review", r.Notes)
	r.Args = shorten(args)
	note("args", args)
	r.Facts, r.Request = shorten(r.Facts), shorten(r.Request)
	return r
}

var blobIDs = regexp.MustCompile(`(?m)^index [0-9a-f]{4,64}\.\.[0-9a-f]{4,64}`)

// normalizePatch removes from a git patch the blob ids, whose length varies, and the final newline, which a shell
// drops. It returns any other text unchanged.
func normalizePatch(text string) string {
	if !strings.HasPrefix(text, "diff --git ") {
		return text
	}
	return blobIDs.ReplaceAllString(strings.TrimSuffix(text, "\n"), "index")
}

// Omitted returns the note that replaces a text in a JSON document.
func Omitted(text, why string) any {
	return canon.Object{"left_out": Count(len(slices.Collect(strings.Lines(text))), "line") + ", " + why}
}

// ReplaceStrings replaces each string in a JSON document. The function is given the string's path, such as
// .files[0].text.
func ReplaceStrings(document json.RawMessage, replace func(path, text string) any) json.RawMessage {
	var visit func(path string, value any) any
	visit = func(path string, value any) any {
		switch v := value.(type) {
		case string:
			return replace(path, v)
		case map[string]any:
			for _, key := range canon.Keys(v) {
				v[key] = visit(path+"."+key, v[key])
			}
		case []any:
			for n, inner := range v {
				v[n] = visit(fmt.Sprint(path, "[", n, "]"), inner)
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
