package client

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Worker calls the worker door with a worker's token. It does not verify the work orders that it receives. Use package
// worker for that.
type Worker Door

// Claim leases one work order. It returns nil if none became available within wait.
func (w Worker) Claim(ctx context.Context, c api.Claim, wait time.Duration) (*api.Lease, error) {
	query := addNonZero(waitQuery(wait), map[string]string{
		"kind": c.Kind, "connectors": strings.Join(c.Connectors, ","), "nonce": c.Nonce, "audience": c.Audience, "keys": strings.Join(c.Keys, ","),
	})
	return call[*api.Lease](ctx, w, postRequest("/v0/adapter/work-orders/claims", query, nil, http.StatusNoContent))
}

// Report reports the outcome of a lease. It is safe to retry.
func (w Worker) Report(ctx context.Context, outcome api.Outcome) (api.Acknowledgement, error) {
	return post[api.Acknowledgement](ctx, w, "/v0/adapter/outcomes", outcome)
}
