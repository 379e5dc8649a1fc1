package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Agent calls the agent door with a grant's token.
type Agent Door

// Options are the optional settings of a proposal.
type Options struct {
	// Wait is how long to wait for the intent to close or to need a person. Zero does not wait.
	Wait time.Duration
	// IdempotencyKey makes a retry of the request return the same candidate.
	IdempotencyKey string
}

func waitQuery(wait time.Duration) url.Values { return url.Values{"wait": {wait.String()}} }

// Actions lists the actions that are offered to the grant.
func (a Agent) Actions(ctx context.Context) (api.Catalogue, error) {
	return get[api.Catalogue](ctx, a, "/v0/actions", nil)
}

// ReadState reads the facts that an action would be decided on.
func (a Agent) ReadState(ctx context.Context, query api.StateQuery) (api.Snapshot, error) {
	return post[api.Snapshot](ctx, a, "/v0/read-state", query)
}

// Propose proposes an action. The effect has happened only if there is no error and the decision's Status is 200.
func (a Agent) Propose(ctx context.Context, p api.Proposal, options Options) (api.Decision, error) {
	r := postRequest("/v0/intents", waitQuery(options.Wait), p,
		http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusFailedDependency)
	r.idempotencyKey = options.IdempotencyKey
	d, err := call[api.Decision](ctx, a, r)
	if err == nil && d.Candidate == "" { // any JSON object decodes as an empty decision
		err = fmt.Errorf("%s does not answer as a Doorsill door: the reply is not a decision", a.URL)
	}
	return d, err
}

// Intent returns an intent. It first waits until the intent is closed or escalated, or until wait has passed.
func (a Agent) Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	return get[api.Intent](ctx, a, intentPath(id, ""), waitQuery(wait))
}

// Unresolved lists the open intents that the grant may see, newest first.
func (a Agent) Unresolved(ctx context.Context, page Page) (api.IntentPage, error) {
	return get[api.IntentPage](ctx, a, "/v0/intents", page.query())
}

// Cancel stops an intent that is still waiting. For any other intent, it only prevents further attempts.
func (a Agent) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return post[api.Intent](ctx, a, intentPath(id, "cancel"), nil)
}

// Reconcile runs an intent's readback immediately.
func (a Agent) Reconcile(ctx context.Context, id string) (api.Intent, error) {
	return post[api.Intent](ctx, a, intentPath(id, "reconcile"), nil)
}

// Compensate proposes the undo of an intent, and returns the new intent. A refusal is an [*api.Problem] with reasons.
func (a Agent) Compensate(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	r := postRequest(intentPath(id, "compensate"), waitQuery(wait), nil, http.StatusFailedDependency)
	return call[api.Intent](ctx, a, r)
}

// Delegate issues a narrower grant to another agent. Omitted terms are inherited from the caller's grant.
func (a Agent) Delegate(ctx context.Context, g api.NewGrant) (api.Credential, error) {
	return Operator(a).IssueGrant(ctx, g)
}

// RevokeGrant revokes the caller's grant or one that was delegated from it. Grants delegated from the revoked grant are
// revoked too.
func (a Agent) RevokeGrant(ctx context.Context, id string) (api.Grant, error) {
	return Operator(a).RevokeGrant(ctx, id)
}
