package cases

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Package is all that a runtime needs to take a case up. It is handed over only once that is on record.
func (r Registry) Package(ctx context.Context, g *kernel.Grant, id, purpose string) (f api.CaseFile, err error) {
	err = r.write(ctx, id, g.Agent, "get-case", func(tx *store.Tx, rel *release.Release) error {
		facts := tx.Facts(kernel.Wants{Case: id, Claims: true})
		if err := kernel.Enters(g, id, purpose, facts); err != nil {
			return err
		}
		var event kernel.Event
		f, event = kernel.Package(rel.Cases, g, purpose, facts, tx.CaseIntents(id, latest))
		tx.Record(event)
		return nil
	})
	if err == nil {
		f.Text = render(f)
	}
	return f, err
}

// Offer records an agent's output for a case, for a person to promote.
func (r Registry) Offer(ctx context.Context, g *kernel.Grant, id string, o api.Output) (api.Output, error) {
	o.ID, o.Agent = ids.New("out"), g.Agent
	err := r.write(ctx, id, g.Agent, "offer-output", func(tx *store.Tx, rel *release.Release) error {
		if err := kernel.Enters(g, id, o.Purpose, tx.Facts(kernel.Wants{Case: id})); err != nil {
			return err
		}
		event, err := kernel.Offer(rel.Cases, g, id, o, o.ID)
		if o.At = tx.Now(); err == nil {
			tx.Record(event)
		}
		return err
	})
	return o, err
}
