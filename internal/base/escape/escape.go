// Package escape makes untrusted text safe to display, by writing control and invisible characters as escape sequences.
// Much of what people are shown was written by an agent or a target. Start with [Text].
package escape

import (
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsHidden reports whether a character controls a terminal, changes the direction of text, or is invisible.
func IsHidden(r rune) bool {
	const brailleBlank = '\u2800'
	return !unicode.IsPrint(r) || r == brailleBlank ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Segments splits text into pieces. It yields each with true if the piece is the escape sequence for a hidden character
// or an invalid UTF-8 byte, and with false if it is ordinary text.
func Segments(text string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for text != "" {
			size := strings.IndexFunc(text, func(r rune) bool { return IsHidden(r) || r == utf8.RuneError })
			if size < 0 {
				size = len(text)
			}
			piece, escaped := text[:size], size == 0
			if escaped {
				_, size = utf8.DecodeRuneInString(text)
				piece = strings.Trim(strconv.QuoteToASCII(text[:size]), `"`)
			}
			text = text[size:]
			if !yield(piece, escaped) {
				return
			}
		}
	}
}

// Text replaces each hidden character and invalid UTF-8 byte in text with its escape sequence.
func Text(text string) string {
	var b strings.Builder
	for piece := range Segments(text) {
		b.WriteString(piece)
	}
	return b.String()
}
