package operator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func intentRoutes(d *door.Door[api.Person], e *engine.Engine, auth *auth.Service) {
	known := text.Map(api.States(), func(s api.State) string { return string(s) })
	door.Handle(d.Route("GET /v0/intents", "list-intents", "List intents, newest first"),
		func(ctx context.Context, p api.Person, in *struct {
			State string `query:"state" doc:"A comma-separated list of states, or open."`
			door.Paging
		},
		) (api.IntentPage, error) {
			states, err := parseStates(cmp.Or(in.State, strings.Join(known, ",")), slices.Clone(known))
			if err != nil {
				return api.IntentPage{}, err
			}
			intents, next, err := e.ListIntents(ctx, p, states, in.After, in.Limit)
			return api.IntentPage{Intents: intents, Next: door.Cursor(next)}, err
		})
	door.Handle(d.Route("GET /v0/intents/{id}/events", "get-timeline", "List an intent's events, oldest first"),
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			door.Paging
		},
		) (api.Timeline, error) {
			events, next, err := e.Timeline(ctx, p, in.ID, in.After, in.Limit)
			return api.Timeline{Events: events, Next: door.Cursor(next)}, err
		})
	withID(d.Route("GET /v0/intents/{id}", "get-intent", "Show an intent"), e.ShowIntent)
	withID(d.Route("POST /v0/intents/{id}/reconcile", "reconcile-intent", "Run an intent's readback now, or recheck a waiting intent's facts"),
		e.Refresh)
	withID(d.Route("GET /v0/intents/{id}/challenge", "get-challenge", "Show what your passkey must sign to approve an intent"), e.PasskeyChallenge)
	withRevision(d.Route("POST /v0/intents/{id}/cancel", "cancel-intent", "Stop a waiting intent, or prevent further attempts"), e.Cancel)
	withRevision(d.Route("POST /v0/intents/{id}/revoke-approval", "revoke-approval", "Withdraw your approval"), e.RevokeApproval)
	withRevision(d.Route("POST /v0/intents/{id}/compensate", "compensate-intent", "Propose the undo of an intent").WithSync(),
		func(ctx context.Context, p api.Person, id, revision string) (api.Decision, error) {
			return e.ProposeUndo(ctx, p, id, revision, auth.IssueUndoGrant)
		})
	withIDAndBody(d.Route("POST /v0/intents/{id}/approve", "approve-intent", "Approve the intent with this digest"), e.Approve)
	withIDAndBody(d.Route("POST /v0/intents/{id}/reject", "reject-intent", "Reject the intent with this digest"), e.Reject)
	withIDAndBody(d.Route("POST /v0/intents/{id}/resolve", "resolve-intent", "State the outcome of an unknown or escalated intent").WithSync(),
		e.Resolve)
}

// withRevision adds a route that takes an intent's id and, optionally, the revision that the caller reviewed.
func withRevision[O any](route door.Route[api.Person], call func(ctx context.Context, p api.Person, id, revision string) (O, error)) {
	door.Handle(route, func(ctx context.Context, p api.Person, in *struct {
		door.ByID
		Revision string `query:"revision" maxLength:"200" doc:"The revision of the intent that you reviewed. The request is refused if the intent has changed since."`
	},
	) (O, error) {
		return call(ctx, p, in.ID, in.Revision)
	})
}

func preApprovalRoutes(d *door.Door[api.Person], e *engine.Engine) {
	withBody(d.Route("POST /v0/approvals", "approve-in-advance", "Approve exact arguments before they are proposed, for one use"), e.PreApprove)
	withID(d.Route("DELETE /v0/approvals/{id}", "withdraw-approval", "Withdraw an approval in advance"), e.WithdrawPreApproval)
	list(d.Route("GET /v0/approvals", "list-approvals", "List approvals in advance, newest first"), e.ListPreApprovals,
		func(found []api.Advance, next string) api.AdvancePage {
			return api.AdvancePage{Approvals: found, Next: next}
		})
}
