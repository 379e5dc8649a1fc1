package console

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// Text is collapsed if it is longer than these limits.
const (
	longText  = 240 // characters
	longBlock = 12  // lines
	longDiff  = 80  // lines of a diff
)

// space separates a component from its neighbours, since templ drops white space around a call.
var space = templ.Raw(" ")

// untrusted is [untrustedNoSpace] with a space on each side.
func untrusted(text string) templ.Component { return templ.Join(space, untrustedNoSpace(text), space) }

// untrustedNoSpace renders text that an agent or target may have written. The text cannot reorder or overprint what
// surrounds it, and invisible characters are shown as highlighted escape sequences.
func untrustedNoSpace(text string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		var html strings.Builder
		for piece, escaped := range escape.Segments(text) {
			if escaped {
				html.WriteString(`<mark>` + templ.EscapeString(piece) + `</mark>`)
			} else {
				html.WriteString(templ.EscapeString(piece))
			}
		}
		_, err := io.WriteString(w, `<bdi dir="ltr">`+strings.ReplaceAll(html.String(), "</mark><mark>", "")+`</bdi>`)
		return err
	})
}

// shorten returns the start of text, and the number of characters that it cut. It leaves text that is only slightly
// too long whole.
func shorten(text string, limit int) (start string, rest int) {
	rest = utf8.RuneCountInString(text) - limit
	if rest <= limit/8 {
		return text, 0
	}
	return string([]rune(text)[:limit]), rest
}

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func parseJSON(document []byte) any {
	var value any
	_ = canon.Decode(document, &value) // the server encoded it, so it is valid or empty
	return value
}

func parseObject(document []byte) canon.Object {
	value, _ := parseJSON(document).(canon.Object)
	return value
}

// asMoney formats an amount on one line. It returns false if the object has any other fields.
func asMoney(value canon.Object) (string, bool) {
	currency, hasCurrency := value["currency"].(string)
	amount, hasAmount := value["value"].(string)
	return amount + " " + currency, hasCurrency && hasAmount && len(value) == 2 && len(currency) == 3
}

// diffLine is one line of a unified diff, with the class that colours it.
type diffLine struct{ class, text string }

// asDiff parses a unified diff, or returns nil if value is not one. It omits only the header that the expression
// function diff() writes.
func asDiff(value any) (lines []diffLine) {
	text, _ := value.(string)
	if !strings.HasPrefix(text, "@@ -") && !strings.Contains(text, "\n@@ -") {
		return nil
	}
	inHunk := false
	for _, line := range linesOf(strings.TrimPrefix(text, "diff before after\n--- before\n+++ after\n")) {
		class := map[string]string{"+": "added", "-": "removed", " ": "same"}[line[:min(len(line), 1)]]
		if class == "" {
			inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		}
		if class == "" || !inHunk {
			class = "hunk"
		}
		lines = append(lines, diffLine{class, line})
	}
	return lines
}

func diffSummary(lines []diffLine) string {
	counts := map[string]int{}
	for _, line := range lines {
		counts[line.class]++
	}
	return text.Count(counts["added"], "line") + " added, " + text.Count(counts["removed"], "line") + " removed"
}

// capitalize makes the first letter upper case, unless the text begins with an identifier.
func capitalize(text string) string {
	if !firstWord.MatchString(text) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

var firstWord = regexp.MustCompile(`^[a-z]+( |$)`)

func label(name string) string { return capitalize(strings.ReplaceAll(name, "_", " ")) }

// indentJSON indents a JSON document, and changes nothing else.
func indentJSON(document []byte) string {
	var text bytes.Buffer
	_ = json.Indent(&text, document, "", "  ") // the server encoded it, so it is valid
	return text.String()
}
