package client

import (
	"context"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

// Operator calls the operator door with a person's token.
type Operator Door

// EnrolPerson sets a person's roles and issues a new token. Any earlier roles and token are replaced.
func (o Operator) EnrolPerson(ctx context.Context, p api.Person) (api.Credential, error) {
	return post[api.Credential](ctx, o, "/v0/people", p)
}

// RemovePerson revokes a person's token. Their approvals no longer count.
func (o Operator) RemovePerson(ctx context.Context, id string) (api.Person, error) {
	return remove[api.Person](ctx, o, "/v0/people/"+url.PathEscape(id))
}

// People lists everyone who is enrolled.
func (o Operator) People(ctx context.Context) (api.People, error) {
	return get[api.People](ctx, o, "/v0/people", nil)
}

// ConsoleLink creates a single-use link that signs the caller in to the console. If intent is set, the link opens that
// intent's page.
func (o Operator) ConsoleLink(ctx context.Context, intent string) (api.ConsoleLink, error) {
	return post[api.ConsoleLink](ctx, o, "/v0/console-links", api.NewConsoleLink{Intent: intent})
}

// EnrolWorker sets a worker's connectors and issues a new token. Any earlier connectors and token are replaced.
func (o Operator) EnrolWorker(ctx context.Context, w api.Worker) (api.Credential, error) {
	return post[api.Credential](ctx, o, "/v0/workers", w)
}

// RemoveWorker revokes a worker's token.
func (o Operator) RemoveWorker(ctx context.Context, id string) (api.Worker, error) {
	return remove[api.Worker](ctx, o, "/v0/workers/"+url.PathEscape(id))
}

// Halt stops sending, and returns the active halts.
func (o Operator) Halt(ctx context.Context, r api.HaltRequest) (api.Halts, error) {
	return post[api.Halts](ctx, o, "/v0/halt", r)
}

// Resume lifts one halt, and returns the halts that remain.
func (o Operator) Resume(ctx context.Context, r api.HaltRequest) (api.Halts, error) {
	return post[api.Halts](ctx, o, "/v0/resume", r)
}

// Halts lists the active halts.
func (o Operator) Halts(ctx context.Context) (api.Halts, error) {
	return get[api.Halts](ctx, o, "/v0/halts", nil)
}

// IssueGrant issues a root grant.
func (o Operator) IssueGrant(ctx context.Context, g api.NewGrant) (api.Credential, error) {
	return post[api.Credential](ctx, o, "/v0/grants", g)
}

// RevokeGrant revokes a grant, and ends every intent that is still waiting under it.
func (o Operator) RevokeGrant(ctx context.Context, id string) (api.Grant, error) {
	return remove[api.Grant](ctx, o, "/v0/grants/"+url.PathEscape(id))
}

// Grants lists grants, newest first.
func (o Operator) Grants(ctx context.Context, page Page) (api.GrantPage, error) {
	return get[api.GrantPage](ctx, o, "/v0/grants", page.query())
}

// Intents lists intents, newest first. The state is empty for all intents, "open", or a comma-separated list of states.
func (o Operator) Intents(ctx context.Context, state string, page Page) (api.IntentPage, error) {
	query := addNonZero(page.query(), map[string]string{"state": state})
	return get[api.IntentPage](ctx, o, "/v0/intents", query)
}

// Intent returns an intent with its Review.
func (o Operator) Intent(ctx context.Context, id string) (api.Intent, error) {
	return get[api.Intent](ctx, o, intentPath(id, ""), nil)
}

// Timeline lists an intent's events, oldest first.
func (o Operator) Timeline(ctx context.Context, id string, page Page) (api.Timeline, error) {
	return get[api.Timeline](ctx, o, intentPath(id, "events"), page.query())
}

// Challenge returns what the caller's passkey must sign to approve an intent.
func (o Operator) Challenge(ctx context.Context, id string) (api.Challenge, error) {
	return get[api.Challenge](ctx, o, intentPath(id, "challenge"), nil)
}

// Approve approves an intent, provided that it still has the digest that was reviewed. If the facts that it depends on
// have changed, no approval is recorded and the returned intent is stopped.
func (o Operator) Approve(ctx context.Context, id string, opinion api.Opinion) (api.Intent, error) {
	return post[api.Intent](ctx, o, intentPath(id, "approve"), opinion)
}

// Reject stops an intent that has not been sent.
func (o Operator) Reject(ctx context.Context, id string, opinion api.Opinion) (api.Intent, error) {
	return post[api.Intent](ctx, o, intentPath(id, "reject"), opinion)
}

// RevokeApproval withdraws the caller's approval.
func (o Operator) RevokeApproval(ctx context.Context, id string) (api.Intent, error) {
	return o.RevokeApprovalAt(ctx, id, "")
}

// RevokeApprovalAt is like [Operator.RevokeApproval], but fails unless the intent still has this revision.
func (o Operator) RevokeApprovalAt(ctx context.Context, id, revision string) (api.Intent, error) {
	return call[api.Intent](ctx, o, postWithRevision(id, "revoke-approval", revision))
}

// Resolve states the outcome of an unknown or escalated intent. Set r.Revision to the revision that the person
// reviewed.
func (o Operator) Resolve(ctx context.Context, id string, r api.Resolution) (api.Intent, error) {
	return post[api.Intent](ctx, o, intentPath(id, "resolve"), r)
}

// Cancel stops an intent that is still waiting. For any other intent, it only prevents further attempts.
func (o Operator) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return o.CancelAt(ctx, id, "")
}

// CancelAt is like [Operator.Cancel], but fails unless the intent still has this revision.
func (o Operator) CancelAt(ctx context.Context, id, revision string) (api.Intent, error) {
	return call[api.Intent](ctx, o, postWithRevision(id, "cancel", revision))
}

// Reconcile runs an intent's readback immediately. A waiting intent is stopped if the facts that it depends on have
// changed.
func (o Operator) Reconcile(ctx context.Context, id string) (api.Intent, error) {
	return post[api.Intent](ctx, o, intentPath(id, "reconcile"), nil)
}

// Compensate proposes the undo of an intent in the caller's name.
func (o Operator) Compensate(ctx context.Context, id string) (api.Decision, error) {
	return o.CompensateAt(ctx, id, "")
}

// CompensateAt is like [Operator.Compensate], but fails unless the intent still has this revision.
func (o Operator) CompensateAt(ctx context.Context, id, revision string) (api.Decision, error) {
	return call[api.Decision](ctx, o, postWithRevision(id, "compensate", revision))
}

func postWithRevision(id, verb, revision string) request {
	return postRequest(intentPath(id, verb), addNonZero(url.Values{}, map[string]string{"revision": revision}), nil)
}

// ApproveInAdvance approves exact arguments before they are proposed, for one use.
func (o Operator) ApproveInAdvance(ctx context.Context, a api.NewAdvance) (api.Advance, error) {
	return post[api.Advance](ctx, o, "/v0/approvals", a)
}

// WithdrawAdvance withdraws an approval in advance that has not been used.
func (o Operator) WithdrawAdvance(ctx context.Context, id string) (api.Advance, error) {
	return remove[api.Advance](ctx, o, "/v0/approvals/"+url.PathEscape(id))
}

// Advances lists approvals in advance, newest first.
func (o Operator) Advances(ctx context.Context, page Page) (api.AdvancePage, error) {
	return get[api.AdvancePage](ctx, o, "/v0/approvals", page.query())
}
