package redact

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// minBlockLength is also the length of an index key.
	minBlockLength = 8
	filterBits     = 18
)

// part is one of the [parts] of a secret.
type part struct{ secret, text string }

// block is one of the equal sections into which a part is divided. Blocks do not overlap, and only a whole block is
// recognised. If every substring were recognised, an agent that knew a key's prefix could have its guesses echoed, and
// learn the rest one byte at a time by watching what is redacted.
type block struct {
	*part
	plain string
}

// pattern is a block, as plain text or in base64. The fields before and after are the lengths of the rest of its part.
type pattern struct {
	block
	text          string
	before, after int
}

// index finds all of its patterns in one pass over a text.
type index struct {
	patterns map[uint64][]pattern
	// filter is a Bloom filter of the keys, which avoids a map lookup at most offsets.
	filter [1 << filterBits / 64]uint64
}

// indexForms indexes each encoding of a whole secret that is at least as long as an index key.
func indexForms(forms map[string]string) *index {
	x := &index{patterns: map[uint64][]pattern{}}
	for form, secret := range forms {
		if len(form) >= minBlockLength {
			x.add(pattern{block: block{part: &part{secret: secret}}, text: form})
		}
	}
	return x
}

// indexBlocks indexes the blocks of each part of the secrets that is long enough to be distinctive.
func indexBlocks(secrets []string) *index {
	x := &index{patterns: map[uint64][]pattern{}}
	for _, secret := range canon.Distinct(secrets) {
		for _, text := range canon.Distinct(parts(secret)) {
			if len(text) >= minDistinctLength {
				x.addPart(&part{secret, text})
			}
		}
	}
	return x
}

func (x *index) addPart(p *part) {
	count, added := len(p.text)/minBlockLength, map[string]bool{}
	for n := range count {
		from, to := n*len(p.text)/count, (n+1)*len(p.text)/count
		b, after := block{p, p.text[from:to]}, len(p.text)-to
		if added[b.plain] {
			continue
		}
		added[b.plain] = true
		x.add(pattern{b, b.plain, from, after})
		if len(p.secret) <= maxCredentialLength {
			for _, encoded := range canon.Distinct(inBase64(b.plain)) {
				x.add(pattern{b, encoded, from*4/3 + 2, after*4/3 + 2})
			}
		}
	}
}

func (x *index) add(p pattern) {
	key := keyOf(p.text)
	x.patterns[key] = append(x.patterns[key], p)
	word, bit := filterSlot(key)
	x.filter[word] |= bit
}

func keyOf(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:minBlockLength])) }

// filterSlot returns the position of a key in the filter, by Fibonacci hashing.
func filterSlot(key uint64) (word, bit uint64) {
	hash := key * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// matches yields each occurrence of a pattern in text, with its offset, from left to right.
func (x *index) matches(text string) iter.Seq2[int, pattern] {
	return func(yield func(int, pattern) bool) {
		for at := 0; at+minBlockLength <= len(text); at++ {
			key := keyOf(text[at:])
			word, bit := filterSlot(key)
			if x.filter[word]&bit == 0 {
				continue
			}
			for _, p := range x.patterns[key] {
				if strings.HasPrefix(text[at:], p.text) && !yield(at, p) {
					return
				}
			}
		}
	}
}
