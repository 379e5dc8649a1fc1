package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/admit"
	"github.com/doorsill/doorsill/internal/door"
)

func intentRoutes(d *door.Door[api.Person], a admit.Admitter) {
	door.Handle(d, door.Route{Pattern: "GET /v0/intents", ID: "list-intents", Summary: "List intents, newest first"},
		func(ctx context.Context, _ api.Person, in *struct {
			State string `query:"state" doc:"States with commas between them, or open."`
			door.Paging
		},
		) (*door.Reply[api.IntentPage], error) {
			states, err := parseStates(in.State)
			if err != nil {
				return nil, err
			}
			intents, next, err := a.List(ctx, states, in.After, in.Limit)
			return door.OK(api.IntentPage{Intents: intents, Next: door.Cursor(next)}, err)
		})
	door.Handle(d, door.Route{Pattern: "GET /v0/intents/{id}/events", ID: "get-timeline", Summary: "List an intent's events, oldest first"},
		func(ctx context.Context, _ api.Person, in *struct {
			door.ByID
			door.Paging
		},
		) (*door.Reply[api.Timeline], error) {
			events, next, err := a.Timeline(ctx, in.ID, in.After, in.Limit)
			return door.OK(api.Timeline{Events: events, Next: door.Cursor(next)}, err)
		})
	on(d, door.Route{Pattern: "GET /v0/intents/{id}", ID: "get-intent", Summary: "Show an intent"}, anyone(a.Show))
	on(d, door.Route{Pattern: "GET /v0/intents/{id}/challenge", ID: "get-challenge", Summary: "Show what your passkey must sign to approve an intent"}, a.Challenge)
	on(d, door.Route{Pattern: "POST /v0/intents/{id}/reconcile", ID: "reconcile-intent", Summary: "Read an intent back now"}, anyone(a.ReadAgain))
	on(d, door.Route{Pattern: "POST /v0/intents/{id}/cancel", ID: "cancel-intent", Summary: "Stop an intent, or rule out further attempts"}, a.Cancel)
	on(d, door.Route{Pattern: "POST /v0/intents/{id}/revoke-approval", ID: "revoke-approval", Summary: "Take your approval back"}, a.RevokeApproval)
	postOn(d, door.Route{Pattern: "POST /v0/intents/{id}/approve", ID: "approve-intent", Summary: "Approve the intent with this digest"}, a.Approve)
	postOn(d, door.Route{Pattern: "POST /v0/intents/{id}/reject", ID: "reject-intent", Summary: "Reject the intent with this digest"}, a.Reject)
	postOn(d, door.Route{Pattern: "POST /v0/intents/{id}/resolve", ID: "resolve-intent", Summary: "Say what came of an unknown or escalated intent", Current: true}, a.Resolve)
}

func anyone[O any](call func(context.Context, string) (O, error)) func(context.Context, api.Person, string) (O, error) {
	return func(ctx context.Context, _ api.Person, id string) (O, error) { return call(ctx, id) }
}

func parseStates(text string) (states []api.State, err error) {
	var known []string
	for _, state := range api.States() {
		known = append(known, string(state))
	}
	names, err := parseStandings(text, known)
	for _, name := range names {
		states = append(states, api.State(name))
	}
	return states, err
}
