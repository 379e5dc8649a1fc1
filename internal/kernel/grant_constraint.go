package kernel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
)

// checkArgs returns a reason for each of the grant's constraints that the arguments violate. If partial is true, a
// missing argument is not a violation.
func (g *Grant) checkArgs(action string, args canon.Object, partial bool) (why []api.Reason) {
	for _, c := range g.Constraints {
		if constraintApplies(c, action) && !pathSatisfies(c, args, strings.Split(c.Arg, "."), partial) {
			why = appendUnique(why, reason(api.OutsideGrant, "the grant allows %s only %.300s", c.Arg, describeConstraint(c)))
		}
	}
	return why
}

func constraintApplies(c api.Constraint, action string) bool {
	return c.Actions == nil || glob.Any(c.Actions, action)
}

// pathSatisfies reports whether the value at a path satisfies a constraint. Every item of a list must satisfy it. An
// empty list counts as a missing argument, because a target may take it to mean "all".
func pathSatisfies(c api.Constraint, v any, path []string, partial bool) bool {
	if items, ok := v.([]any); ok && len(items) > 0 {
		return all(items, func(item any) bool { return pathSatisfies(c, item, path, partial) })
	}
	if len(path) == 0 {
		return valueSatisfies(c, v)
	}
	object, _ := v.(canon.Object)
	if inner, present := object[path[0]]; present {
		return pathSatisfies(c, inner, path[1:], partial)
	}
	return partial
}

func valueSatisfies(c api.Constraint, v any) bool {
	text, isText := v.(string)
	number, isNumber := v.(canon.Number)
	encoded := canon.Bytes(v)
	equal := func(one json.RawMessage) bool { return bytes.Equal(one, encoded) }
	return (c.OneOf == nil || slices.ContainsFunc(c.OneOf, equal)) &&
		(c.Match == nil || isText && glob.Any(c.Match, text)) &&
		(c.Min == "" || isNumber && atMost(c.Min, api.Decimal(number))) &&
		(c.Max == "" || isNumber && atMost(api.Decimal(number), c.Max))
}

func atMost(a, b api.Decimal) bool {
	x, okX := new(big.Rat).SetString(string(a))
	y, okY := new(big.Rat).SetString(string(b))
	return okX && okY && x.Cmp(y) <= 0
}

// widensConstraint reports whether a child grant's constraint allows something that its parent's forbids. This only
// gives an early error: a child inherits its parent's constraints, so both are enforced in any case.
func widensConstraint(child, parent api.Constraint) bool {
	if child.Arg != parent.Arg || parent.Actions != nil && child.Actions != nil &&
		!all(child.Actions, func(a string) bool { return constraintApplies(parent, a) }) {
		return false
	}
	allowed := func(one json.RawMessage) bool { v, _ := canon.Parse(one); return valueSatisfies(parent, v) }
	return !all(child.OneOf, allowed) ||
		parent.Match != nil && !all(child.Match, func(pattern string) bool { return glob.Any(parent.Match, pattern) }) ||
		parent.Min != "" && child.Min != "" && !atMost(parent.Min, child.Min) ||
		parent.Max != "" && child.Max != "" && !atMost(child.Max, parent.Max)
}

func describeConstraint(c api.Constraint) string {
	var parts []string
	for _, bound := range []struct {
		set  bool
		text string
	}{
		{c.OneOf != nil, fmt.Sprintf("as one of %s", c.OneOf)}, {c.Match != nil, fmt.Sprintf("if it matches %q", c.Match)},
		{c.Min != "", "from " + string(c.Min)}, {c.Max != "", "up to " + string(c.Max)},
	} {
		if bound.set {
			parts = append(parts, bound.text)
		}
	}
	return strings.Join(parts, ", ")
}

var decimalPattern = regexp.MustCompile(`^(-?\d{1,40}(\.\d{1,40})?)?$`)

// normalizeConstraint validates a constraint and puts its one_of values in canonical form.
func normalizeConstraint(c *api.Constraint) error {
	switch {
	case describeConstraint(*c) == "":
		return errors.New("needs one_of, match, min or max")
	case !decimalPattern.MatchString(string(c.Min)) || !decimalPattern.MatchString(string(c.Max)):
		return errors.New("needs plain numbers as min and max; max_amount limits money")
	}
	c.OneOf = slices.Clone(c.OneOf)
	for n, one := range c.OneOf {
		v, err := canon.Parse(one)
		if err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		c.OneOf[n] = canon.Bytes(v)
	}
	return nil
}
