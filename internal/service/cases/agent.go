package cases

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// GetForAgent returns everything that a runtime needs to work on a case. It records the access before it returns.
func (s *Service) GetForAgent(ctx context.Context, g *kernel.Grant, id, purpose string) (f api.CaseFile, err error) {
	err = s.write(ctx, id, g.Agent, "get-case", func(tx *store.WriteTx, rel *release.Release) error {
		facts, err := tx.Facts(kernel.FactQuery{Case: id, Claims: true})
		if err != nil {
			return err
		}
		if err := kernel.AuthorizeCaseAccess(g, id, purpose, facts); err != nil {
			return err
		}
		intents, err := tx.CaseIntents(id, maxRecentItems)
		if err != nil {
			return err
		}
		var event kernel.Event
		f, event = kernel.CaseFileForGrant(rel.Cases, g, purpose, facts, intents)
		tx.Record(event)
		return nil
	})
	if err == nil {
		f.Text = formatForModel(f)
	}
	return f, err
}

// OfferOutput records an agent's output for a case. A person may later promote it to a claim.
func (s *Service) OfferOutput(ctx context.Context, g *kernel.Grant, id string, o api.Output) (api.Output, error) {
	o.ID, o.Agent = ids.New("out"), g.Agent
	err := s.write(ctx, id, g.Agent, "offer-output", func(tx *store.WriteTx, rel *release.Release) error {
		facts, err := tx.Facts(kernel.FactQuery{Case: id})
		if err != nil {
			return err
		}
		if err := kernel.AuthorizeCaseAccess(g, id, o.Purpose, facts); err != nil {
			return err
		}
		event, err := kernel.RecordOutput(rel.Cases, g, id, o, o.ID)
		o.At = tx.Now()
		if err == nil {
			tx.Record(event)
		}
		return err
	})
	return o, err
}
