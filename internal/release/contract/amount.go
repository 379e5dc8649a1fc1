package contract

import (
	"maps"
	"regexp"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// MayMoveUndeclaredMoney reports whether a proposal with these arguments could move money that no amount measures.
// An irreversible change always could, since it may pay a sum that only the target knows. A reversible one could if
// it is given a number or money. With nil arguments, the answer is whether every proposal could.
func (c *Contract) MayMoveUndeclaredMoney(args canon.Object) bool {
	if c.HasAmount() || c.Effect == Read {
		return false
	}
	return c.Effect != Reversible || containsNumber(args)
}

var numericText = regexp.MustCompile(`^[\s\p{Sc}+-]*[\d.,]*\d[\d.,_\s]*([eE][+-]?\d+)?[\s\p{Sc}]*$`)

// containsNumber reports whether v is or contains a number, an amount of money, or text that looks like either.
func containsNumber(v any) bool {
	switch v := v.(type) {
	case nil, bool:
		return false
	case string:
		_, notMoney := money.From(v)
		return notMoney == nil || numericText.MatchString(v)
	case []any:
		return slices.ContainsFunc(v, containsNumber)
	case canon.Object:
		return containsNumber(slices.Collect(maps.Values(v)))
	}
	return true
}
