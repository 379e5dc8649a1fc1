// Package escape keeps text from acting on its reader's screen or hiding from
// them. Agents and targets write much of what people are shown.
package escape

import (
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsHidden reports whether a character acts on a terminal, changes the
// direction of text or leaves no mark of its own.
func IsHidden(r rune) bool {
	const brailleBlank = '\u2800'
	return !unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Segments gives text in pieces, and says of each whether it spells out a hidden
// character or a byte that is not UTF-8.
func Segments(text string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for text != "" {
			size := strings.IndexFunc(text, func(r rune) bool { return IsHidden(r) || r == utf8.RuneError })
			piece, spelled := text, size == 0
			switch {
			case spelled:
				_, size = utf8.DecodeRuneInString(text)
				piece = strings.Trim(strconv.QuoteToASCII(text[:size]), `"`)
			case size > 0:
				piece = text[:size]
			default:
				size = len(text)
			}
			text = text[size:]
			if !yield(piece, spelled) {
				return
			}
		}
	}
}

// Text spells out all that is hidden in text.
func Text(text string) string {
	var b strings.Builder
	for piece := range Segments(text) {
		b.WriteString(piece)
	}
	return b.String()
}
