package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Agent is a grant's token at the agent door.
type Agent Door

// Options is what comes with a proposal.
type Options struct {
	// Wait is how long to wait for the intent to close or to need a person. Zero does not wait.
	Wait time.Duration
	// IdempotencyKey makes a repeat of the request get the same candidate.
	IdempotencyKey string
}

func waiting(wait time.Duration) url.Values { return url.Values{"wait": {wait.String()}} }

// Actions lists the actions that the grant is offered.
func (a Agent) Actions(ctx context.Context) (api.Catalogue, error) {
	return call[api.Catalogue](ctx, Door(a), get("/v0/actions", nil))
}

// ReadState reads the facts that an action would be decided on.
func (a Agent) ReadState(ctx context.Context, query api.StateQuery) (api.Snapshot, error) {
	return call[api.Snapshot](ctx, Door(a), post("/v0/read-state", query))
}

// Propose proposes an action. The effect has happened only if there is no error and the decision's Status is 200.
func (a Agent) Propose(ctx context.Context, p api.Proposal, options Options) (api.Decision, error) {
	r := post("/v0/intents", p)
	r.query, r.key = waiting(options.Wait), options.IdempotencyKey
	r.also = []int{http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusFailedDependency}
	d, err := call[api.Decision](ctx, Door(a), r)
	if err == nil && d.Candidate == "" { // an empty decision would have the status 200
		err = fmt.Errorf("%s does not answer as a Doorsill door: its reply is no decision", a.URL)
	}
	return d, err
}

// Intent follows an intent until it is closed or escalated, or the wait is over.
func (a Agent) Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	return call[api.Intent](ctx, Door(a), get(intentPath(id, ""), waiting(wait)))
}

// Unresolved lists the open intents that the grant may see, newest first.
func (a Agent) Unresolved(ctx context.Context, page Page) (api.IntentPage, error) {
	return call[api.IntentPage](ctx, Door(a), get("/v0/intents", page.query()))
}

// Cancel stops an intent that still waits, and rules out further attempts of any other.
func (a Agent) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return call[api.Intent](ctx, Door(a), post(intentPath(id, "cancel"), nil))
}

// Reconcile reads an intent back now.
func (a Agent) Reconcile(ctx context.Context, id string) (api.Intent, error) {
	return call[api.Intent](ctx, Door(a), post(intentPath(id, "reconcile"), nil))
}

// Compensate proposes the undo of an intent, and gives the new intent. A
// refusal is an [*api.Problem] with reasons.
func (a Agent) Compensate(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	r := post(intentPath(id, "compensate"), nil)
	r.query, r.also = waiting(wait), []int{http.StatusFailedDependency}
	return call[api.Intent](ctx, Door(a), r)
}

// Delegate makes a narrower grant for another agent. It inherits what it leaves out.
func (a Agent) Delegate(ctx context.Context, g api.NewGrant) (api.Credential, error) {
	return Operator(a).IssueGrant(ctx, g)
}

// RevokeGrant ends this grant or one that descends from it, with all that descend from that.
func (a Agent) RevokeGrant(ctx context.Context, id string) (api.Grant, error) {
	return Operator(a).RevokeGrant(ctx, id)
}
