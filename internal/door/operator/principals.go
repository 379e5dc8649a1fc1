package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func principalRoutes(d *door.Door[api.Person], auth *auth.Service) {
	post(d, door.Route{Pattern: "POST /v0/people", ID: "enrol-person", Summary: "Give a person roles and a new token"}, auth.EnrolPerson)
	on(d, door.Route{Pattern: "DELETE /v0/people/{id}", ID: "remove-person", Summary: "End a person's token, approvals and grants"}, auth.RemovePerson)
	get(d, door.Route{Pattern: "GET /v0/people", ID: "list-people", Summary: "List people"},
		func(ctx context.Context, _ api.Person) (api.People, error) {
			people, err := auth.ListPeople(ctx)
			return api.People{People: people}, err
		})
	post(d, door.Route{Pattern: "POST /v0/workers", ID: "enrol-worker", Summary: "Give a worker connectors and a new token", Current: true}, auth.EnrolWorker)
	on(d, door.Route{Pattern: "DELETE /v0/workers/{id}", ID: "remove-worker", Summary: "End a worker's token"}, auth.RemoveWorker)
	post(d, door.Route{Pattern: "POST /v0/grants", ID: "issue-grant", Summary: "Issue a root grant", Current: true}, auth.IssueGrant)
	on(d, door.Route{Pattern: "DELETE /v0/grants/{id}", ID: "revoke-grant", Summary: "Revoke a grant"}, auth.RevokeGrant)
	list(d, door.Route{Pattern: "GET /v0/grants", ID: "list-grants", Summary: "List grants, newest first"}, auth.ListGrants,
		func(found []api.Grant, next string) api.GrantPage { return api.GrantPage{Grants: found, Next: next} })
}
