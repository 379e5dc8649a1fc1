package screen

import (
	"strings"

	"golang.org/x/text/width"
)

// wrapLine splits a line into rows that fit the terminal, and marks each continuation. If the terminal wrapped it
// instead, padding in untrusted text could put any words at the start of a row.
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

// bytesThatFit returns how many bytes of a line fit in one row.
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
