package assure

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Leaf is one string, number or boolean inside a JSON value.
type Leaf struct {
	// Path locates the leaf, as in invoices.INV-1.status.
	Path  string
	Value any
	// With returns a copy of the whole value in which this leaf is replaced.
	With func(other any) any
}

// Leaves lists the leaves of a JSON value, ordered by path. It skips nulls.
func Leaves(whole any) (all []Leaf) {
	addLeavesOf := func(key string, part any, with func(any) any) {
		for _, l := range Leaves(part) {
			all = append(all, Leaf{
				strings.TrimSuffix(key+"."+l.Path, "."), l.Value, func(other any) any { return with(l.With(other)) },
			})
		}
	}
	switch v := whole.(type) {
	case nil:
	case canon.Object:
		for _, key := range canon.Keys(v) {
			addLeavesOf(key, v[key], func(part any) any { c := maps.Clone(v); c[key] = part; return c })
		}
	case []any:
		for k := range v {
			addLeavesOf(strconv.Itoa(k), v[k], func(part any) any { c := slices.Clone(v); c[k] = part; return c })
		}
	default:
		all = []Leaf{{Value: whole, With: func(other any) any { return other }}}
	}
	return all
}

// Altered returns the leaf's value with a minimal change that keeps its format. It negates a boolean. Otherwise it
// changes the last digit, or if there is none the last letter, or if there is none appends an x.
func (l Leaf) Altered() any {
	if truth, is := l.Value.(bool); is {
		return !truth
	}
	text := []byte(canon.Text(l.Value))
	at := strings.LastIndexAny(string(text), "0123456789")
	if at < 0 {
		at = strings.LastIndexFunc(string(text), func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' })
	}
	switch {
	case at < 0:
		text = append(text, 'x')
	case strings.IndexByte("9fFzZ", text[at]) >= 0: // stay within the digits, hex digits or letters
		text[at]--
	default:
		text[at]++
	}
	return l.sameType(string(text))
}

// Times returns the leaf's value multiplied by factor, or nil if it is not numeric.
func (l Leaf) Times(factor int64) any {
	text := canon.Text(l.Value)
	if _, err := canon.Reduce(canon.Number(text)); err != nil {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	decimals, _ := number.Mul(number, big.NewRat(factor, 1)).FloatPrec()
	return l.sameType(number.FloatString(decimals))
}

// sameType returns text as a number if the leaf is a number, and otherwise as a string.
func (l Leaf) sameType(text string) any {
	if _, is := l.Value.(canon.Number); is {
		return canon.Number(text)
	}
	return text
}
