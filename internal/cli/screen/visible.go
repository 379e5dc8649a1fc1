package screen

import (
	"fmt"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/width"

	"github.com/doorsill/doorsill/internal/base/escape"
)

// escapeHiddenJSON spells out hidden characters in JSON's own escapes, so the document keeps its meaning.
func escapeHiddenJSON(document string) string {
	var b strings.Builder
	for _, r := range document {
		if r == '\n' || !escape.IsHidden(r) { // inside a string, a line end is already escaped
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// wrapLine breaks a line before the terminal would, and marks each continuation.
// Left to the terminal, padding could put any words at the start of a row.
func wrapLine(line string, columns, indent int) (rows []string) {
	const narrowest = 20
	if columns < narrowest {
		return []string{line}
	}
	indent = min(indent, columns/2)
	for {
		end := bytesThatFit(line, columns)
		if end == len(line) {
			return append(rows, line)
		}
		if space := strings.LastIndexByte(line[:end], ' '); space > end*3/4 {
			end = space + 1
		}
		rows, line = append(rows, line[:end]), strings.Repeat(" ", indent)+"↳ "+line[end:]
	}
}

// bytesThatFit is how many bytes of a line fit in a row.
func bytesThatFit(line string, columns int) int {
	for at, r := range line {
		columns--
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		if columns < 0 {
			return at
		}
	}
	return len(line)
}
