package redact

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// longestShared is more than a credential shares with public text, such as its vendor's prefix and its account's id.
	longestShared = 24
	// maxPieces is how many different pieces of one part are listed. Beyond that, only its blocks are.
	maxPieces = 100
)

// FindIn lists the values that a JSON value holds, and the pieces that are left of any that was cut or changed.
// A whole value comes with its parts, since a diff or an expression may take it apart.
func (r Redactor) FindIn(v any) (found []string) {
	if r.replacer == nil {
		return nil
	}
	text, whole := strings.Join(Texts(v), "\x00"), map[string]bool{}
	for _, p := range r.formIndex().matches(text) {
		whole[p.secret] = true
	}
	for form, value := range r.forms {
		if len(form) < shortestBlock && strings.Contains(text, form) {
			whole[value] = true
		}
	}
	for value := range whole {
		found = append(append(found, value), parts(value)...)
	}
	if len(found) > 0 {
		text = r.Text(text)
	}
	return canon.Distinct(found, r.blockIndex().pieces(text))
}

// WithFragments is the values, and what [Redactor.FindIn] finds of them in v.
func WithFragments(values []string, v ...any) []string {
	return canon.Distinct(values, New(values...).FindIn(v))
}

// span is a range of bytes in a text.
type span struct{ from, to int }

// trace is what a text has of one part: its blocks, and the words that hold them.
type trace struct {
	blocks map[string]bool
	spans  []span
}

// pieces lists the words of text that hold a block of a secret, if there are too many of its blocks for chance.
func (x *index) pieces(text string) (pieces []string) {
	traces := map[*part]*trace{}
	for at, p := range x.matches(text) {
		if traces[p.part] == nil {
			traces[p.part] = &trace{blocks: map[string]bool{}}
		}
		traces[p.part].add(text, at, p)
	}
	revealed := map[string]bool{}
	for p, t := range traces {
		if t.reveals(p) {
			revealed[p.secret] = true
		}
	}
	for p, t := range traces {
		if revealed[p.secret] {
			pieces = append(pieces, t.pieces(text)...)
		}
	}
	for secret := range revealed { // such as the last line of a PEM block, which is too short to have blocks
		short := slices.DeleteFunc(parts(secret), func(line string) bool { return len(line) >= distinctive || !strings.Contains(text, line) })
		pieces = append(pieces, short...)
	}
	return pieces
}

// add widens a match to the word around it, as far as the rest of the part would reach. It does not
// compare letters or digits with the secret's, so that the width confirms no guess.
func (t *trace) add(text string, at int, p pattern) {
	t.blocks[p.plain] = true
	var last span
	if len(t.spans) > 0 {
		last = t.spans[len(t.spans)-1]
	}
	s := span{at, at + len(p.text)}
	if s.to <= last.to {
		return
	}
	inWord := func(i int) bool {
		return isTokenByte(text[i]) || p.text == p.plain && text[i] == p.part.text[i-at+p.before]
	}
	for s.from > max(last.to, at-p.before) && inWord(s.from-1) {
		s.from--
	}
	for limit := min(len(text), s.to+p.after); s.to < limit && inWord(s.to); {
		s.to++
	}
	if s.from < last.to {
		t.spans[len(t.spans)-1].to = s.to
	} else {
		t.spans = append(t.spans, s)
	}
}

func isTokenByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b >= utf8.RuneSelf || strings.IndexByte("+/_-.", b) >= 0
}

// reveals reports whether the blocks make up a third of the part. One block that
// could be an ordinary word counts only within a word of nearly the part's length.
func (t *trace) reveals(p *part) bool {
	blocks := strings.Join(canon.Keys(t.blocks), "")
	if len(blocks) < min(len(p.text)/3, longestShared) {
		return false
	}
	oneCase := blocks == strings.ToLower(blocks) || blocks == strings.ToUpper(blocks)
	if len(t.blocks) > 1 || !oneCase || strings.ContainsAny(blocks, "0123456789") {
		return true
	}
	return slices.ContainsFunc(t.spans, func(s span) bool { return s.to-s.from >= len(p.text)*3/4 })
}

// pieces is the text of each span, less any character that it has only some bytes of.
func (t *trace) pieces(text string) (pieces []string) {
	distinct := map[string]bool{}
	for _, s := range t.spans {
		distinct[text[s.from:s.to]] = true
		if len(distinct) > maxPieces {
			distinct = t.blocks
			break
		}
	}
	for piece := range distinct {
		pieces = append(pieces, strings.Clone(strings.ToValidUTF8(piece, ""))) // or it would keep the whole answer in memory
	}
	return pieces
}
