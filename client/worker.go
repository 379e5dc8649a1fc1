package client

import (
	"context"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Worker is a worker's token at the worker door. It checks nothing of what it
// is given; package worker does.
type Worker Door

// Claim takes one order of a kind, or returns nil if none came within the wait.
func (w Worker) Claim(ctx context.Context, kind, nonce string, wait time.Duration) (*api.Lease, error) {
	r := post("/v0/adapter/work-orders/claims", nil)
	r.query, r.also = waiting(wait), []int{http.StatusNoContent}
	r.query.Set("kind", kind)
	if nonce != "" {
		r.query.Set("nonce", nonce)
	}
	return call[*api.Lease](ctx, Door(w), r)
}

// Report says what came of a lease. It is safe to repeat.
func (w Worker) Report(ctx context.Context, outcome api.Outcome) (api.Acknowledgement, error) {
	return call[api.Acknowledgement](ctx, Door(w), post("/v0/adapter/outcomes", outcome))
}
