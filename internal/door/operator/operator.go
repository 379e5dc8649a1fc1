// Package operator is the REST door for people: those who grant, approve and
// resolve. It holds no rule.
package operator

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/internal/door/console"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/service/rollout"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
)

// Services are the services that the operator door and its console call, besides the engine.
type Services struct {
	console.Services
	Rollout *rollout.Service
}

// New makes the operator door.
func New(config door.Config, e *engine.Engine, services Services, metrics http.Handler) http.Handler {
	d := door.New("operator", "Where people grant, approve and resolve. The token stands for a person.", config,
		func(ctx context.Context, shown verify.Credentials) (api.Person, string, error) {
			person, err := services.Authenticator.AuthenticateOperator(ctx, shown)
			if err != nil {
				return api.Person{}, "", err
			}
			return *person, person.ID, nil
		})
	pages := console.New(e, services.Services, d.Problem)
	d.OpenTo(pages.Handles, pages.Serve)
	principalRoutes(d, services.Auth)
	runtimeRoutes(d, services.Auth)
	linkRoute(d, services.Authenticator)
	intentRoutes(d, e, services.Auth)
	advanceRoutes(d, e)
	caseRoutes(d, services.Cases)
	runRoutes(d, services.Runs)
	recordRoutes(d, services.Record)
	releaseRoutes(d, services.Rollout)
	d.Mount("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ api.Person) error { metrics.ServeHTTP(w, r); return nil })
	post(d, door.Route{Pattern: "POST /v0/halt", ID: "halt", Summary: "Stop sending, through one connector or all"}, e.Halt)
	post(d, door.Route{Pattern: "POST /v0/resume", ID: "resume", Summary: "Lift a halt"}, e.Resume)
	get(d, door.Route{Pattern: "GET /v0/halts", ID: "list-halts", Summary: "List the halts in force"},
		func(ctx context.Context, _ api.Person) (api.Halts, error) { return e.Halts(ctx) })
	return d
}
