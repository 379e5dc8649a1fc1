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

func intentRoutes(d *door.Door[api.Person], a *engine.Engine, auth *auth.Service) {
	known := text.Map(api.States(), func(s api.State) string { return string(s) })
	door.Handle(d, door.Route{Pattern: "GET /v0/intents", ID: "list-intents", Summary: "List intents, newest first"},
		func(ctx context.Context, p api.Person, in *struct {
			State string `query:"state" doc:"States with commas between them, or open."`
			door.Paging
		},
		) (*door.Reply[api.IntentPage], error) {
			states, err := parseStandings(cmp.Or(in.State, strings.Join(known, ",")), slices.Clone(known))
			if err != nil {
				return nil, err
			}
			intents, next, err := a.ListIntents(ctx, p, states, in.After, in.Limit)
			return door.OK(api.IntentPage{Intents: intents, Next: door.Cursor(next)}, err)
		})
	door.Handle(d, door.Route{Pattern: "GET /v0/intents/{id}/events", ID: "get-timeline", Summary: "List an intent's events, oldest first"},
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			door.Paging
		},
		) (*door.Reply[api.Timeline], error) {
			events, next, err := a.Timeline(ctx, p, in.ID, in.After, in.Limit)
			return door.OK(api.Timeline{Events: events, Next: door.Cursor(next)}, err)
		})
	on(d, door.Route{Pattern: "GET /v0/intents/{id}", ID: "get-intent", Summary: "Show an intent"}, a.ShowIntent)
	on(d, door.Route{Pattern: "POST /v0/intents/{id}/reconcile", ID: "reconcile-intent", Summary: "Read an intent back now, or check the state of one that waits"}, a.Refresh)
	on(d, door.Route{Pattern: "GET /v0/intents/{id}/challenge", ID: "get-challenge", Summary: "Show what your passkey must sign to approve an intent"}, a.PasskeyChallenge)
	onRevision(d, door.Route{Pattern: "POST /v0/intents/{id}/cancel", ID: "cancel-intent", Summary: "Stop an intent, or rule out further attempts"}, a.Cancel)
	onRevision(d, door.Route{Pattern: "POST /v0/intents/{id}/revoke-approval", ID: "revoke-approval", Summary: "Take your approval back"}, a.RevokeApproval)
	onRevision(d, door.Route{Pattern: "POST /v0/intents/{id}/compensate", ID: "compensate-intent", Summary: "Propose the undo of an intent", Current: true},
		func(ctx context.Context, p api.Person, id, revision string) (api.Decision, error) {
			return a.ProposeUndo(ctx, p, id, revision, auth.IssueUndoGrant)
		})
	postOn(d, door.Route{Pattern: "POST /v0/intents/{id}/approve", ID: "approve-intent", Summary: "Approve the intent with this digest"}, a.Approve)
	postOn(d, door.Route{Pattern: "POST /v0/intents/{id}/reject", ID: "reject-intent", Summary: "Reject the intent with this digest"}, a.Reject)
	postOn(d, door.Route{Pattern: "POST /v0/intents/{id}/resolve", ID: "resolve-intent", Summary: "Say what came of an unknown or escalated intent", Current: true}, a.Resolve)
}

// onRevision adds a route that names an intent, and optionally the revision of it that the caller saw.
func onRevision[O any](d *door.Door[api.Person], route door.Route, call func(ctx context.Context, p api.Person, id, revision string) (O, error)) {
	door.Handle(d, route, func(ctx context.Context, p api.Person, in *struct {
		door.ByID
		Revision string `query:"revision" maxLength:"200" doc:"That of the intent as you saw it. The request is refused if it has changed since."`
	},
	) (*door.Reply[O], error) {
		return door.OK(call(ctx, p, in.ID, in.Revision))
	})
}
