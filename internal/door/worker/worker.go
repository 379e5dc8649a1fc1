// Package worker is the door for workers in other processes. It holds no rule.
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

// MaxReport is the size of the largest request, which holds a target's whole answer.
const MaxReport = 16 << 20

// New makes the worker door.
func New(config door.Config, e *engine.Engine, auth *auth.Authenticator) http.Handler {
	d := door.New("worker", "Where workers take orders. The token stands for a workload.", config,
		func(ctx context.Context, shown verify.Credentials) (api.Worker, string, error) {
			worker, err := auth.AuthenticateWorker(ctx, shown)
			if err != nil {
				return api.Worker{}, "", err
			}
			return *worker, worker.ID, nil
		})
	d.MaxBody = MaxReport
	door.Handle(d, door.Route{
		Pattern: "POST /v0/adapter/work-orders/claims", ID: "claim", Summary: "Take one work order; for an effect, this is the gate",
		Also: map[string]string{"204": "No order came within the wait."},
	}, func(ctx context.Context, worker api.Worker, in *claim) (*door.Reply[*api.Lease], error) {
		lease, err := e.Claim(ctx, engine.Claim{
			Worker: worker, Wait: in.Wait.Duration,
			Claim: api.Claim{Kind: in.Kind, Connectors: in.Connectors, Nonce: in.Nonce, Audience: in.Audience, Keys: in.Keys},
		})
		if lease == nil {
			return &door.Reply[*api.Lease]{Status: http.StatusNoContent}, err
		}
		return door.OK(lease, err)
	})
	door.Handle(d, door.Route{Pattern: "POST /v0/adapter/outcomes", ID: "report", Summary: "Say what came of a lease"},
		func(ctx context.Context, worker api.Worker, in *struct{ Body api.Outcome }) (*door.Reply[api.Acknowledgement], error) {
			return door.OK(e.Report(ctx, worker, in.Body))
		})
	return d
}

type claim struct {
	Wait       door.Wait `query:"wait" doc:"How long to wait for an order; at most 2m."`
	Kind       string    `query:"kind" enum:"effect,read" default:"effect" doc:"Claim reads in a loop of their own: the gate of an effect may be waiting for one."`
	Nonce      string    `query:"nonce" pattern:"^[!-~]+$" maxLength:"100" doc:"Echoed in the signed order."`
	Connectors []string  `query:"connectors" doc:"Only these, of those that the worker is enrolled for."`
	Audience   string    `query:"audience" doc:"The worker's id. The claim is refused if the token is another's."`
	Keys       []string  `query:"keys" doc:"The public keys that the worker trusts. The claim is refused if another would sign."`
}
