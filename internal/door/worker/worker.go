// Package worker is the door for workers in other processes. It holds no rule.
package worker

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/door"
)

// New makes the worker door.
func New(config door.Config, auth authority.Authority) http.Handler {
	return door.New("worker", "Where workers take orders. The token stands for a workload.", config,
		func(ctx context.Context, token string) (api.Worker, string, error) {
			worker, err := auth.Worker(ctx, token)
			if err != nil {
				return api.Worker{}, "", err
			}
			return *worker, worker.ID, nil
		})
}
