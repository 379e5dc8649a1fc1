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

// Text past these sizes is folded.
const (
	longText  = 240
	longBlock = 12
	longDiff  = 80
)

// space stands beside a call, where templ drops any that is written.
var space = templ.Raw(" ")

// plain is [bare] among other words.
func plain(text string) templ.Component { return templ.Join(space, bare(text), space) }

// bare is text that anyone may have written. It cannot reorder or overprint
// what is around it, and whatever in it would be hidden is spelled out and marked.
func bare(text string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		var html strings.Builder
		for piece, spelled := range escape.Segments(text) {
			if spelled {
				html.WriteString(`<mark>` + templ.EscapeString(piece) + `</mark>`)
			} else {
				html.WriteString(templ.EscapeString(piece))
			}
		}
		_, err := io.WriteString(w, `<bdi dir="ltr">`+strings.ReplaceAll(html.String(), "</mark><mark>", "")+`</bdi>`)
		return err
	})
}

// shorten gives the start of text, and how many characters follow it.
func shorten(text string, most int) (start string, rest int) {
	rest = utf8.RuneCountInString(text) - most
	if rest <= most/8 {
		return text, 0
	}
	return string([]rune(text)[:most]), rest
}

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func parsed(document []byte) any {
	var value any
	_ = canon.Decode(document, &value) // it is ours, or else empty
	return value
}

func object(document []byte) canon.Object {
	value, _ := parsed(document).(canon.Object)
	return value
}

// asMoney puts an amount on one line, if that loses nothing.
func asMoney(value canon.Object) (string, bool) {
	currency, named := value["currency"].(string)
	amount, spelled := value["value"].(string)
	return amount + " " + currency, named && spelled && len(value) == 2 && len(currency) == 3
}

// diffLine is one line of a unified diff, with the class that colours it.
type diffLine struct{ class, text string }

// asDiff reads a unified diff. It leaves out only the header that diff() writes.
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

func tally(lines []diffLine) string {
	counts := map[string]int{}
	for _, line := range lines {
		counts[line.class]++
	}
	return text.Count(counts["added"], "line") + " added, " + text.Count(counts["removed"], "line") + " removed"
}

// sentence begins a phrase with a capital, unless it begins with a name.
func sentence(text string) string {
	if !firstWord.MatchString(text) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

var firstWord = regexp.MustCompile(`^[a-z]+( |$)`)

func label(name string) string { return sentence(strings.ReplaceAll(name, "_", " ")) }

// indented is a JSON document over several lines, with nothing else changed.
func indented(document []byte) string {
	var text bytes.Buffer
	_ = json.Indent(&text, document, "", "  ") // it is ours
	return text.String()
}
