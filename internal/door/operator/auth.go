package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func principalRoutes(d *door.Door[api.Person], auth *auth.Service) {
	withBody(d.Route("POST /v0/people", "enrol-person", "Give a person roles and a new token"), auth.EnrolPerson)
	withID(d.Route("DELETE /v0/people/{id}", "remove-person", "Revoke a person's token, approvals and grants"), auth.RemovePerson)
	get(d.Route("GET /v0/people", "list-people", "List people"), auth.ListPeople)
	withBody(d.Route("POST /v0/workers", "enrol-worker", "Give a worker connectors and a new token").WithSync(), auth.EnrolWorker)
	withID(d.Route("DELETE /v0/workers/{id}", "remove-worker", "Revoke a worker's token"), auth.RemoveWorker)
	withBody(d.Route("POST /v0/grants", "issue-grant", "Issue a root grant").WithSync(), auth.IssueGrant)
	withID(d.Route("DELETE /v0/grants/{id}", "revoke-grant", "Revoke a grant"), auth.RevokeGrant)
	list(d.Route("GET /v0/grants", "list-grants", "List grants, newest first"), auth.ListGrants,
		func(found []api.Grant, next string) api.GrantPage { return api.GrantPage{Grants: found, Next: next} })
}

func runtimeRoutes(d *door.Door[api.Person], auth *auth.Service) {
	withIDAndBody(d.Route("PUT /v0/runtimes/{id}", "register-runtime", "Register a runtime, and revoke its grants with a higher clearance"),
		auth.RegisterRuntime)
	withID(d.Route("DELETE /v0/runtimes/{id}", "remove-runtime", "Remove a runtime, and revoke its grants"), auth.RemoveRuntime)
	get(d.Route("GET /v0/runtimes", "list-runtimes", "List runtimes"), auth.ListRuntimes)
}

func linkRoute(d *door.Door[api.Person], auth *auth.Authenticator) {
	door.Handle(d.Route("POST /v0/console-links", "make-console-link", "Get a one-time link that signs you in to the console"),
		func(ctx context.Context, _ api.Person, in *struct {
			// The handler needs the token itself, because the console session must end when the token does.
			Authorization string `header:"Authorization" hidden:"true"`
			Body          api.NewConsoleLink
		},
		) (api.ConsoleLink, error) {
			token, _ := door.Token(in.Authorization)
			return auth.ConsoleLink(ctx, token, in.Body)
		})
}
