package text

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// GrantLimits describes a grant's terms other than its actions.
func GrantLimits(g api.Terms) string {
	limits := []string{
		Prefixed("on ", strings.Join(g.Resources, ",")), Prefixed("for ", strings.Join(g.Purposes, ",")),
		Prefixed("through ", strings.Join(g.Workloads, ",")), Prefixed("in case ", g.Case),
	}
	if g.MaxAmount != nil {
		limits = append(limits, "up to "+g.MaxAmount.String())
	}
	if g.Uses != nil {
		limits = append(limits, Count(int(*g.Uses), "use"))
	}
	limits = append(limits, Map(g.Constraints, describeConstraint)...)
	limits = append(limits, When(g.Clearance != api.Internal, Prefixed("cleared for ", g.Clearance)))
	return JoinNonEmpty("; ", limits...)
}

func describeConstraint(c api.Constraint) string {
	values := slices.Compact(Map(c.OneOf, func(one json.RawMessage) string { return canon.Text(canon.Value(one)) }))
	return JoinNonEmpty(":", strings.Join(c.Actions, ","), c.Arg) + Prefixed(" is ", strings.Join(values, " or ")) +
		Prefixed(" matches ", strings.Join(c.Match, " or ")) +
		Prefixed(" from ", string(c.Min)) + Prefixed(" up to ", string(c.Max))
}

// ClaimStatus describes whether a claim is in effect at the given time.
func ClaimStatus(c api.CaseClaim, now time.Time) string {
	switch {
	case c.SupersededBy != "" && !now.Before(c.SupersededAt):
		return "superseded by " + c.SupersededBy
	case !now.Before(c.ValidUntil):
		return "expired"
	case now.Before(c.ValidFrom):
		return "not yet in effect"
	}
	return "in effect"
}
