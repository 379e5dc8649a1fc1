package assure

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Leaf is one text, number or bool inside a value.
type Leaf struct {
	// Path is as in invoices.INV-1.status.
	Path  string
	Value any
	// With gives the whole value, with another in the leaf's place.
	With func(other any) any
}

// Leaves lists those of a value in the order of their paths.
func Leaves(whole any) (all []Leaf) {
	inside := func(key string, part any, with func(any) any) {
		for _, l := range Leaves(part) {
			all = append(all, Leaf{strings.TrimSuffix(key+"."+l.Path, "."), l.Value, func(other any) any { return with(l.With(other)) }})
		}
	}
	switch v := whole.(type) {
	case nil:
	case canon.Object:
		for _, key := range canon.Keys(v) {
			inside(key, v[key], func(part any) any { c := maps.Clone(v); c[key] = part; return c })
		}
	case []any:
		for k := range v {
			inside(strconv.Itoa(k), v[k], func(part any) any { c := slices.Clone(v); c[k] = part; return c })
		}
	default:
		all = []Leaf{{Value: whole, With: func(other any) any { return other }}}
	}
	return all
}

// Nudged is the leaf's value with one byte altered, in a way that keeps its form: its last digit if it has one, or else its last letter.
func (l Leaf) Nudged() any {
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
	case strings.IndexByte("9fFzZ", text[at]) >= 0:
		text[at]--
	default:
		text[at]++
	}
	return l.spelled(string(text))
}

// Times is the leaf's value multiplied, or nil if it is no number.
func (l Leaf) Times(factor int64) any {
	text := canon.Text(l.Value)
	if _, err := canon.Reduce(canon.Number(text)); err != nil {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	decimals, _ := number.Mul(number, big.NewRat(factor, 1)).FloatPrec()
	return l.spelled(number.FloatString(decimals))
}

func (l Leaf) spelled(text string) any {
	if _, is := l.Value.(canon.Number); is {
		return canon.Number(text)
	}
	return text
}
