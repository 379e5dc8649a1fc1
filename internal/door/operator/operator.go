// Package operator is the REST door for people: those who grant, approve and
// resolve. It holds no rule.
package operator

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/internal/door/console"
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/service/notify"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/service/rollout"
	"github.com/doorsill/doorsill/internal/service/runs"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/service/auth"
)

// New makes the operator door.
func New(config door.Config, admitter engine.Engine, auth *auth.Authenticator, keeper *record.Service, releases *rollout.Service, notifier *notify.Service, metrics http.Handler) http.Handler {
	d := door.New("operator", "Where people grant, approve and resolve. The token stands for a person.", config,
		func(ctx context.Context, shown identity.Credentials) (api.Person, string, error) {
			person, err := auth.AuthenticateOperator(ctx, shown)
			if err != nil {
				return api.Person{}, "", err
			}
			return *person, person.ID, nil
		})
	pages := console.Console{Admitter: admitter, Sentry: auth, Keeper: keeper, Notifier: notifier, Problem: d.Problem}.Open()
	d.OpenTo(pages.Takes, pages.Serve)
	principalRoutes(d, auth.Service)
	runtimeRoutes(d, auth.Service)
	linkRoute(d, auth)
	intentRoutes(d, admitter, auth.Service)
	advanceRoutes(d, admitter)
	caseRoutes(d, cases.Service{Releases: admitter.Releases})
	runRoutes(d, runs.Service{Releases: admitter.Releases})
	recordRoutes(d, keeper)
	releaseRoutes(d, releases)
	d.Mount("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ api.Person) error { metrics.ServeHTTP(w, r); return nil })
	post(d, door.Route{Pattern: "POST /v0/halt", ID: "halt", Summary: "Stop sending, through one connector or all"}, admitter.Halt)
	post(d, door.Route{Pattern: "POST /v0/resume", ID: "resume", Summary: "Lift a halt"}, admitter.Resume)
	get(d, door.Route{Pattern: "GET /v0/halts", ID: "list-halts", Summary: "List the halts in force"},
		func(ctx context.Context, _ api.Person) (api.Halts, error) { return admitter.Halts(ctx) })
	return d
}
