package engine

import (
	"context"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// AbandonIntent cancels, in Doorsill's own name, an intent that the grant could cancel.
func (a Engine) AbandonIntent(ctx context.Context, grant *kernel.Grant, id, why string) error {
	_, _, err := a.loadOwnIntent(ctx, grant, id)
	if err != nil {
		return err
	}
	_, err = a.applyTransition(ctx, id, kernel.InProcess, "cancel", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		return kernel.Abandon(i, why, tx.Now()), nil
	})
	return err
}
