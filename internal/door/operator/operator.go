// Package operator is the REST door for people: those who grant, approve and
// resolve. It holds no rule.
package operator

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/internal/cases"
	"github.com/doorsill/doorsill/internal/door/console"
	"github.com/doorsill/doorsill/internal/identity"
	"github.com/doorsill/doorsill/internal/notify"
	"github.com/doorsill/doorsill/internal/record"
	"github.com/doorsill/doorsill/internal/rollout"
	"github.com/doorsill/doorsill/internal/runs"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/admit"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/door"
)

// New makes the operator door.
func New(config door.Config, admitter admit.Admitter, auth *authority.Sentry, keeper *record.Keeper, releases *rollout.Desk, notifier *notify.Notifier, metrics http.Handler) http.Handler {
	d := door.New("operator", "Where people grant, approve and resolve. The token stands for a person.", config,
		func(ctx context.Context, shown identity.Shown) (api.Person, string, error) {
			person, err := auth.AtOperatorDoor(ctx, shown)
			if err != nil {
				return api.Person{}, "", err
			}
			return *person, person.ID, nil
		})
	pages := console.Console{Admitter: admitter, Sentry: auth, Keeper: keeper, Notifier: notifier, Problem: d.Problem}.Open()
	d.OpenTo(pages.Takes, pages.Serve)
	principalRoutes(d, auth.Authority)
	runtimeRoutes(d, auth.Authority)
	linkRoute(d, auth)
	intentRoutes(d, admitter, auth.Authority)
	advanceRoutes(d, admitter)
	caseRoutes(d, cases.Registry{Deployment: admitter.Deployment})
	runRoutes(d, runs.Book{Deployment: admitter.Deployment})
	recordRoutes(d, keeper)
	releaseRoutes(d, releases)
	d.Mount("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ api.Person) error { metrics.ServeHTTP(w, r); return nil })
	post(d, door.Route{Pattern: "POST /v0/halt", ID: "halt", Summary: "Stop sending, through one connector or all"}, admitter.Halt)
	post(d, door.Route{Pattern: "POST /v0/resume", ID: "resume", Summary: "Lift a halt"}, admitter.Resume)
	door.Handle(d, door.Route{Pattern: "GET /v0/halts", ID: "list-halts", Summary: "List the halts in force"},
		func(ctx context.Context, _ api.Person, _ *struct{}) (*door.Reply[api.Halts], error) {
			return door.OK(admitter.Halts(ctx))
		})
	return d
}

// post adds a route that takes a body.
func post[B, O any](d *door.Door[api.Person], route door.Route, call func(context.Context, api.Person, B) (O, error)) {
	door.Handle(d, route, func(ctx context.Context, p api.Person, in *struct{ Body B }) (*door.Reply[O], error) {
		return door.OK(call(ctx, p, in.Body))
	})
}

// on adds a route that names one thing.
func on[O any](d *door.Door[api.Person], route door.Route, call func(context.Context, api.Person, string) (O, error)) {
	door.Handle(d, route, func(ctx context.Context, p api.Person, in *door.ByID) (*door.Reply[O], error) {
		return door.OK(call(ctx, p, in.ID))
	})
}

// postOn adds a route that names one thing and takes a body.
func postOn[B, O any](d *door.Door[api.Person], route door.Route, call func(context.Context, api.Person, string, B) (O, error)) {
	door.Handle(d, route, func(ctx context.Context, p api.Person, in *struct {
		door.ByID
		Body B
	},
	) (*door.Reply[O], error) {
		return door.OK(call(ctx, p, in.ID, in.Body))
	})
}

func principalRoutes(d *door.Door[api.Person], auth authority.Authority) {
	post(d, door.Route{Pattern: "POST /v0/people", ID: "enrol-person", Summary: "Give a person roles and a new token"}, auth.Enrol)
	on(d, door.Route{Pattern: "DELETE /v0/people/{id}", ID: "remove-person", Summary: "End a person's token and approvals"}, auth.Remove)
	door.Handle(d, door.Route{Pattern: "GET /v0/people", ID: "list-people", Summary: "List people"},
		func(ctx context.Context, _ api.Person, _ *struct{}) (*door.Reply[api.People], error) {
			people, err := auth.People(ctx)
			return door.OK(api.People{People: people}, err)
		})
	post(d, door.Route{Pattern: "POST /v0/workers", ID: "enrol-worker", Summary: "Give a worker connectors and a new token", Current: true}, auth.Employ)
	on(d, door.Route{Pattern: "DELETE /v0/workers/{id}", ID: "remove-worker", Summary: "End a worker's token"}, auth.Dismiss)
	post(d, door.Route{Pattern: "POST /v0/grants", ID: "issue-grant", Summary: "Issue a root grant", Current: true}, auth.Issue)
	on(d, door.Route{Pattern: "DELETE /v0/grants/{id}", ID: "revoke-grant", Summary: "Revoke a grant"}, auth.Revoke)
	door.Handle(d, door.Route{Pattern: "GET /v0/grants", ID: "list-grants", Summary: "List grants, newest first"},
		func(ctx context.Context, p api.Person, in *door.Paging) (*door.Reply[api.GrantPage], error) {
			grants, next, err := auth.Grants(ctx, p, in.After, in.Limit)
			return door.OK(api.GrantPage{Grants: grants, Next: door.Cursor(next)}, err)
		})
}
