package redact

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// shortestBlock is also the size of an index key.
	shortestBlock = 8
	filterBits    = 18
)

// part is one of the [parts] of a secret.
type part struct{ secret, text string }

// block is one of the equal stretches into which a part is divided. Blocks do not overlap, and only a whole
// one is recognised. If any run were, an agent that knew a key's prefix could have guesses echoed, and learn
// the rest one byte at a time from what is hidden.
type block struct {
	*part
	plain string
}

// pattern is a block as it is or in base64, with the length of what precedes and follows it in its part.
type pattern struct {
	block
	text          string
	before, after int
}

// index finds all of its patterns in one pass over a text.
type index struct {
	patterns map[uint64][]pattern
	// filter has a bit for the hash of each key, which spares most bytes a lookup in the map.
	filter [1 << filterBits / 64]uint64
}

// indexForms has each spelling of a whole secret that is long enough for a key.
func indexForms(forms map[string]string) *index {
	x := &index{patterns: map[uint64][]pattern{}}
	for form, secret := range forms {
		if len(form) >= shortestBlock {
			x.add(pattern{block: block{part: &part{secret: secret}}, text: form})
		}
	}
	return x
}

func indexBlocks(secrets []string) *index {
	x := &index{patterns: map[uint64][]pattern{}}
	for _, secret := range canon.Distinct(secrets) {
		for _, text := range canon.Distinct(parts(secret)) {
			if len(text) >= distinctive {
				x.addPart(&part{secret, text})
			}
		}
	}
	return x
}

func (x *index) addPart(p *part) {
	count, added := len(p.text)/shortestBlock, map[string]bool{}
	for n := range count {
		from, to := n*len(p.text)/count, (n+1)*len(p.text)/count
		b, after := block{p, p.text[from:to]}, len(p.text)-to
		if added[b.plain] {
			continue
		}
		added[b.plain] = true
		x.add(pattern{b, b.plain, from, after})
		if len(p.secret) <= longestCredential {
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

func keyOf(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:shortestBlock])) }

// filterSlot is Fibonacci hashing.
func filterSlot(key uint64) (word, bit uint64) {
	hash := key * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// matches yields each pattern that text has, with its offset, from left to right.
func (x *index) matches(text string) iter.Seq2[int, pattern] {
	return func(yield func(int, pattern) bool) {
		for at := 0; at+shortestBlock <= len(text); at++ {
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
