package client

import (
	"context"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func casePath(id, rest string) string { return "/v0/cases/" + url.PathEscape(id) + rest }

// Case returns the parts of a case that the grant may see for a purpose. A runtime needs nothing else to continue the
// work.
func (a Agent) Case(ctx context.Context, id, purpose string) (api.CaseFile, error) {
	return get[api.CaseFile](ctx, a, casePath(id, ""), url.Values{"purpose": {purpose}})
}

// Offer records an output for a case. It is not a claim until a person promotes it.
func (a Agent) Offer(ctx context.Context, id string, o api.Output) (api.Output, error) {
	return post[api.Output](ctx, a, casePath(id, "/outputs"), o)
}

// PutCase creates a case or its next version.
func (o Operator) PutCase(ctx context.Context, id string, u api.CaseUpdate) (api.Case, error) {
	return put[api.Case](ctx, o, casePath(id, ""), u)
}

// AddClaim adds a claim to a case, or promotes a read or an output to a claim.
func (o Operator) AddClaim(ctx context.Context, id string, c api.NewClaim) (api.CaseClaim, error) {
	return post[api.CaseClaim](ctx, o, casePath(id, "/claims"), c)
}

// Case returns a case with its claims, intents and outputs.
func (o Operator) Case(ctx context.Context, id string) (api.CaseFile, error) {
	return get[api.CaseFile](ctx, o, casePath(id, ""), nil)
}

// Cases lists cases, newest first.
func (o Operator) Cases(ctx context.Context, page Page) (api.CasePage, error) {
	return get[api.CasePage](ctx, o, "/v0/cases", page.query())
}

// CaseHistory lists a case's versions, newest first.
func (o Operator) CaseHistory(ctx context.Context, id string, page Page) (api.CasePage, error) {
	return get[api.CasePage](ctx, o, casePath(id, "/history"), page.query())
}

// CompareCase returns the differences between two versions of a case. A zero to means the latest version, and a zero
// from means the version before to.
func (o Operator) CompareCase(ctx context.Context, id string, from, to int64) (api.Comparison, error) {
	query := addNonZero(url.Values{}, map[string]int64{"from": from, "to": to})
	return get[api.Comparison](ctx, o, casePath(id, "/diff"), query)
}
