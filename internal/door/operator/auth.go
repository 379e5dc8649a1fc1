package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func principalRoutes(d *door.Door[api.Person], auth *auth.Service) {
	withBody(d, door.Route{Pattern: "POST /v0/people", ID: "enrol-person", Summary: "Give a person roles and a new token"}, auth.EnrolPerson)
	withID(d, door.Route{Pattern: "DELETE /v0/people/{id}", ID: "remove-person", Summary: "Revoke a person's token, approvals and grants"}, auth.RemovePerson)
	get(d, door.Route{Pattern: "GET /v0/people", ID: "list-people", Summary: "List people"},
		func(ctx context.Context, _ api.Person) (api.People, error) {
			people, err := auth.ListPeople(ctx)
			return api.People{People: people}, err
		})
	withBody(d, door.Route{Pattern: "POST /v0/workers", ID: "enrol-worker", Summary: "Give a worker connectors and a new token", SyncRelease: true}, auth.EnrolWorker)
	withID(d, door.Route{Pattern: "DELETE /v0/workers/{id}", ID: "remove-worker", Summary: "Revoke a worker's token"}, auth.RemoveWorker)
	withBody(d, door.Route{Pattern: "POST /v0/grants", ID: "issue-grant", Summary: "Issue a root grant", SyncRelease: true}, auth.IssueGrant)
	withID(d, door.Route{Pattern: "DELETE /v0/grants/{id}", ID: "revoke-grant", Summary: "Revoke a grant"}, auth.RevokeGrant)
	list(d, door.Route{Pattern: "GET /v0/grants", ID: "list-grants", Summary: "List grants, newest first"}, auth.ListGrants,
		func(found []api.Grant, next string) api.GrantPage { return api.GrantPage{Grants: found, Next: next} })
}

func runtimeRoutes(d *door.Door[api.Person], auth *auth.Service) {
	withIDAndBody(d, door.Route{Pattern: "PUT /v0/runtimes/{id}", ID: "register-runtime", Summary: "Register a runtime, and revoke its grants with a higher clearance"}, auth.RegisterRuntime)
	withID(d, door.Route{Pattern: "DELETE /v0/runtimes/{id}", ID: "remove-runtime", Summary: "Remove a runtime, and revoke its grants"}, auth.RemoveRuntime)
	get(d, door.Route{Pattern: "GET /v0/runtimes", ID: "list-runtimes", Summary: "List runtimes"}, auth.ListRuntimes)
}

func linkRoute(d *door.Door[api.Person], auth *auth.Authenticator) {
	door.Handle(d, door.Route{Pattern: "POST /v0/console-links", ID: "make-console-link", Summary: "Get a one-time link that signs you in to the console"},
		func(ctx context.Context, _ api.Person, in *struct {
			// The handler needs the token itself, because the console session must end when the token does.
			Authorization string `header:"Authorization" hidden:"true"`
			Body          api.NewConsoleLink
		},
		) (*door.Reply[api.ConsoleLink], error) {
			token, _ := door.Token(in.Authorization)
			return door.OK(auth.ConsoleLink(ctx, token, in.Body))
		})
}
