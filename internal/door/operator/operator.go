// Package operator has the routes of the operator door, where people issue grants, approve and resolve intents, manage
// releases and read the record. It also mounts the web console. The engine and the services check permissions and make
// all the decisions. Start with [New].
package operator

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/console"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/service/rollout"
)

// Services are the services that the operator door and its console call, besides the engine.
type Services struct {
	console.Services
	Rollout *rollout.Service
}

// New returns the handler of the operator door.
func New(config door.Config, e *engine.Engine, services Services, metrics http.Handler) http.Handler {
	d := door.New("operator", "People issue grants, and approve and resolve intents here. The token identifies a person.", config,
		func(ctx context.Context, credentials verify.Credentials) (api.Person, string, error) {
			person, err := services.Authenticator.AuthenticateOperator(ctx, credentials)
			if err != nil {
				return api.Person{}, "", err
			}
			return *person, person.ID, nil
		})
	pages := console.New(e, services.Services, d.PublicError)
	d.MountAnonymousFunc(pages.Handles, pages.Serve)
	principalRoutes(d, services.Auth)
	runtimeRoutes(d, services.Auth)
	linkRoute(d, services.Authenticator)
	intentRoutes(d, e, services.Auth)
	preApprovalRoutes(d, e)
	caseRoutes(d, services.Cases)
	runRoutes(d, services.Runs)
	recordRoutes(d, services.Record)
	releaseRoutes(d, services.Rollout)
	d.Mount("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ api.Person) error {
		metrics.ServeHTTP(w, r)
		return nil
	})
	withBody(d.Route("POST /v0/halt", "halt", "Stop sending, through one connector or all"), e.Halt)
	withBody(d.Route("POST /v0/resume", "resume", "Lift a halt"), e.Resume)
	get(d.Route("GET /v0/halts", "list-halts", "List the active halts"),
		func(ctx context.Context, _ api.Person) (api.Halts, error) { return e.Halts(ctx) })
	return d
}
