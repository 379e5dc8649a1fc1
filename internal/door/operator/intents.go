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
	door.Handle(d, door.Route{Pattern: "GET /v0/intents", ID: "list-intents", Summary: "List intents, newest first"},
		func(ctx context.Context, p api.Person, in *struct {
			State string `query:"state" doc:"A comma-separated list of states, or open."`
			door.Paging
		},
		) (*door.Reply[api.IntentPage], error) {
			states, err := parseStates(cmp.Or(in.State, strings.Join(known, ",")), slices.Clone(known))
			if err != nil {
				return nil, err
			}
			intents, next, err := e.ListIntents(ctx, p, states, in.After, in.Limit)
			return door.OK(api.IntentPage{Intents: intents, Next: door.Cursor(next)}, err)
		})
	door.Handle(d, door.Route{Pattern: "GET /v0/intents/{id}/events", ID: "get-timeline", Summary: "List an intent's events, oldest first"},
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			door.Paging
		},
		) (*door.Reply[api.Timeline], error) {
			events, next, err := e.Timeline(ctx, p, in.ID, in.After, in.Limit)
			return door.OK(api.Timeline{Events: events, Next: door.Cursor(next)}, err)
		})
	withID(d, door.Route{Pattern: "GET /v0/intents/{id}", ID: "get-intent", Summary: "Show an intent"}, e.ShowIntent)
	withID(d, door.Route{Pattern: "POST /v0/intents/{id}/reconcile", ID: "reconcile-intent", Summary: "Run an intent's readback now, or recheck a waiting intent's facts"}, e.Refresh)
	withID(d, door.Route{Pattern: "GET /v0/intents/{id}/challenge", ID: "get-challenge", Summary: "Show what your passkey must sign to approve an intent"}, e.PasskeyChallenge)
	withRevision(d, door.Route{Pattern: "POST /v0/intents/{id}/cancel", ID: "cancel-intent", Summary: "Stop a waiting intent, or prevent further attempts"}, e.Cancel)
	withRevision(d, door.Route{Pattern: "POST /v0/intents/{id}/revoke-approval", ID: "revoke-approval", Summary: "Withdraw your approval"}, e.RevokeApproval)
	withRevision(d, door.Route{Pattern: "POST /v0/intents/{id}/compensate", ID: "compensate-intent", Summary: "Propose the undo of an intent", SyncRelease: true},
		func(ctx context.Context, p api.Person, id, revision string) (api.Decision, error) {
			return e.ProposeUndo(ctx, p, id, revision, auth.IssueUndoGrant)
		})
	withIDAndBody(d, door.Route{Pattern: "POST /v0/intents/{id}/approve", ID: "approve-intent", Summary: "Approve the intent with this digest"}, e.Approve)
	withIDAndBody(d, door.Route{Pattern: "POST /v0/intents/{id}/reject", ID: "reject-intent", Summary: "Reject the intent with this digest"}, e.Reject)
	withIDAndBody(d, door.Route{Pattern: "POST /v0/intents/{id}/resolve", ID: "resolve-intent", Summary: "State the outcome of an unknown or escalated intent", SyncRelease: true}, e.Resolve)
}

// withRevision adds a route that takes an intent's id and, optionally, the revision that the caller reviewed.
func withRevision[O any](d *door.Door[api.Person], route door.Route, call func(ctx context.Context, p api.Person, id, revision string) (O, error)) {
	door.Handle(d, route, func(ctx context.Context, p api.Person, in *struct {
		door.ByID
		Revision string `query:"revision" maxLength:"200" doc:"The revision of the intent that you reviewed. The request is refused if the intent has changed since."`
	},
	) (*door.Reply[O], error) {
		return door.OK(call(ctx, p, in.ID, in.Revision))
	})
}

func preApprovalRoutes(d *door.Door[api.Person], e *engine.Engine) {
	withBody(d, door.Route{Pattern: "POST /v0/approvals", ID: "approve-in-advance", Summary: "Approve exact arguments before they are proposed, for one use"}, e.PreApprove)
	withID(d, door.Route{Pattern: "DELETE /v0/approvals/{id}", ID: "withdraw-approval", Summary: "Withdraw an approval in advance"}, e.WithdrawPreApproval)
	list(d, door.Route{Pattern: "GET /v0/approvals", ID: "list-approvals", Summary: "List approvals in advance, newest first"}, e.ListPreApprovals,
		func(found []api.Advance, next string) api.AdvancePage {
			return api.AdvancePage{Approvals: found, Next: next}
		})
}
