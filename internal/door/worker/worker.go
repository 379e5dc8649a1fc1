// Package worker has the routes of the worker door, where workers in other processes claim work orders and report their
// outcomes. The engine makes all the decisions. Start with [New].
package worker

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// MaxReport limits the size of a request. A report holds a target's whole response.
const MaxReport = 16 << 20

// New returns the handler of the worker door.
func New(config door.Config, e *engine.Engine, auth *auth.Authenticator) http.Handler {
	d := door.New("worker", "Workers claim work orders here. The token identifies a workload.", config,
		func(ctx context.Context, credentials verify.Credentials) (api.Worker, string, error) {
			worker, err := auth.AuthenticateWorker(ctx, credentials)
			if err != nil {
				return api.Worker{}, "", err
			}
			return *worker, worker.ID, nil
		})
	d.MaxBody = MaxReport
	route := d.Route("POST /v0/adapter/work-orders/claims", "claim", "Claim one work order; for an effect, this runs the gate")
	statuses := map[string]string{"204": "No order became available within the wait."}
	door.HandleWithStatus(route, statuses, func(ctx context.Context, worker api.Worker, in *claimInput) (*api.Lease, int, error) {
		lease, err := e.Claim(ctx, engine.Claim{
			Worker: worker, Wait: in.Wait.Duration,
			Claim: api.Claim{Kind: in.Kind, Connectors: in.Connectors, Nonce: in.Nonce, Audience: in.Audience, Keys: in.Keys},
		})
		if lease == nil {
			return nil, http.StatusNoContent, err
		}
		return lease, http.StatusOK, err
	})
	door.Handle(d.Route("POST /v0/adapter/outcomes", "report", "Report the outcome of a lease"),
		func(ctx context.Context, worker api.Worker, in *struct{ Body api.Outcome }) (api.Acknowledgement, error) {
			return e.Report(ctx, worker, in.Body)
		})
	return d
}

type claimInput struct {
	Wait       door.Wait `query:"wait" doc:"How long to wait for an order; at most 2m."`
	Kind       string    `query:"kind" enum:"effect,read" default:"effect" doc:"Claim reads in a separate loop, because the gate of an effect may be waiting for a read."`
	Nonce      string    `query:"nonce" pattern:"^[!-~]+$" maxLength:"100" doc:"Echoed in the signed order."`
	Connectors []string  `query:"connectors" doc:"Limits the claim to some of the connectors that the worker is enrolled for."`
	Audience   string    `query:"audience" doc:"The worker's id. The claim is refused if the token belongs to another worker."`
	Keys       []string  `query:"keys" doc:"The public keys that the worker trusts. The claim is refused if the server would sign with another key."`
}
