package client

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Worker is a worker's token at the worker door. It checks nothing of what it
// is given; package worker does.
type Worker Door

// Claim takes one order, or returns nil if none came within the wait.
func (w Worker) Claim(ctx context.Context, c api.Claim, wait time.Duration) (*api.Lease, error) {
	r := post("/v0/adapter/work-orders/claims", nil)
	r.query, r.also = waiting(wait), []int{http.StatusNoContent}
	r.query = with(r.query, map[string]string{
		"kind": c.Kind, "connectors": strings.Join(c.Connectors, ","), "nonce": c.Nonce, "audience": c.Audience, "keys": strings.Join(c.Keys, ","),
	})
	return call[*api.Lease](ctx, Door(w), r)
}

// Report says what came of a lease. It is safe to repeat.
func (w Worker) Report(ctx context.Context, outcome api.Outcome) (api.Acknowledgement, error) {
	return call[api.Acknowledgement](ctx, Door(w), post("/v0/adapter/outcomes", outcome))
}
