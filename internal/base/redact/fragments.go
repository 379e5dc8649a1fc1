package redact

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// maxSharedLength is more than a credential has in common with public text, such as its vendor's prefix and its
	// account id.
	maxSharedLength = 24
	// maxFragments is how many different fragments of one part are listed. If there are more, its blocks are listed
	// instead.
	maxFragments = 100
)

// FindIn returns the secrets that occur in a JSON value, and the fragments of any secret that was truncated or altered.
// With a whole secret it also returns that secret's parts, since a diff or an expression may split it later.
func (r Redactor) FindIn(v any) (found []string) {
	if r.replacer == nil {
		return nil
	}
	text, whole := strings.Join(Texts(v), "\x00"), map[string]bool{}
	for _, p := range r.formIndex().matches(text) {
		whole[p.secret] = true
	}
	for form, value := range r.forms {
		if len(form) < minBlockLength && strings.Contains(text, form) {
			whole[value] = true
		}
	}
	for value := range whole {
		found = append(append(found, value), parts(value)...)
	}
	if len(found) > 0 {
		text = r.Text(text)
	}
	return canon.Distinct(found, r.blockIndex().fragments(text))
}

// WithFragments returns values, together with what [Redactor.FindIn] finds of them in v.
func WithFragments(values []string, v ...any) []string {
	return canon.Distinct(values, New(values...).FindIn(v))
}

// span is a range of bytes in a text.
type span struct{ from, to int }

// partMatch is what a text contains of one part: the blocks that were found, and the words around them.
type partMatch struct {
	blocks map[string]bool
	spans  []span
}

// fragments returns the words of text that contain a block of a secret, for each secret of which more blocks occur than
// chance would explain.
func (x *index) fragments(text string) (fragments []string) {
	matches := map[*part]*partMatch{}
	for at, p := range x.matches(text) {
		if matches[p.part] == nil {
			matches[p.part] = &partMatch{blocks: map[string]bool{}}
		}
		matches[p.part].add(text, at, p)
	}
	revealed := map[string]bool{}
	for p, t := range matches {
		if t.reveals(p) {
			revealed[p.secret] = true
		}
	}
	for p, t := range matches {
		if revealed[p.secret] {
			fragments = append(fragments, t.fragments(text)...)
		}
	}
	// Add the parts that are too short to have blocks, such as the last line of a PEM block.
	for secret := range revealed {
		short := slices.DeleteFunc(parts(secret), func(line string) bool {
			return len(line) >= minDistinctLength || !strings.Contains(text, line)
		})
		fragments = append(fragments, short...)
	}
	return fragments
}

// add records a match, widened to the word around it, but no further than the rest of the part would reach. It does not
// compare letters or digits with the secret's, so the redacted width cannot confirm a guess.
func (t *partMatch) add(text string, at int, p pattern) {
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
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' ||
		b >= utf8.RuneSelf || strings.IndexByte("+/_-.", b) >= 0
}

// reveals reports whether the blocks make up a third of the part, or maxSharedLength bytes. A single block that could
// be an ordinary word counts only inside a word that is nearly as long as the part.
func (t *partMatch) reveals(p *part) bool {
	blocks := strings.Join(canon.Keys(t.blocks), "")
	if len(blocks) < min(len(p.text)/3, maxSharedLength) {
		return false
	}
	oneCase := blocks == strings.ToLower(blocks) || blocks == strings.ToUpper(blocks)
	if len(t.blocks) > 1 || !oneCase || strings.ContainsAny(blocks, "0123456789") {
		return true
	}
	return slices.ContainsFunc(t.spans, func(s span) bool { return s.to-s.from >= len(p.text)*3/4 })
}

// fragments returns the text of each span, without any incomplete UTF-8 sequence.
func (t *partMatch) fragments(text string) (fragments []string) {
	distinct := map[string]bool{}
	for _, s := range t.spans {
		distinct[text[s.from:s.to]] = true
		if len(distinct) > maxFragments {
			distinct = t.blocks
			break
		}
	}
	for fragment := range distinct {
		// Without the copy, the substring would keep the whole answer in memory.
		fragments = append(fragments, strings.Clone(strings.ToValidUTF8(fragment, "")))
	}
	return fragments
}
