package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/auth"
)

func runtimeRoutes(d *door.Door[api.Person], auth *auth.Service) {
	postOn(d, door.Route{Pattern: "PUT /v0/runtimes/{id}", ID: "register-runtime", Summary: "Register a runtime, and revoke its grants that are cleared for more"}, auth.RegisterRuntime)
	on(d, door.Route{Pattern: "DELETE /v0/runtimes/{id}", ID: "remove-runtime", Summary: "Remove a runtime, and revoke its grants"}, auth.RemoveRuntime)
	get(d, door.Route{Pattern: "GET /v0/runtimes", ID: "list-runtimes", Summary: "List runtimes"}, auth.ListRuntimes)
}
