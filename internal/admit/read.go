package admit

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// once answers a call that was answered before as it was then. So a read whose
// state is its own data shows the agent just what was decided on, for one call.
func once(call contract.Caller) contract.Caller {
	answers := map[string]connector.Outcome{}
	return func(name string, request canon.Object) connector.Outcome {
		key := name + string(canon.Bytes(request))
		if answers[key].Delivery != connector.Answered {
			answers[key] = call(name, request)
		}
		return answers[key]
	}
}

// fetch makes an admitted read. Its data is handed over only once it is on record.
func (s *submission) fetch(ctx context.Context) error {
	c := s.candidate
	got, failure := c.Action.Fetch(s.ruling.Vars, s.call)
	var event kernel.Event
	s.result.Decision, event = kernel.Returned(c, s.reading, s.ruling.Decision, got, failure)
	return s.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if tx.Record(event); got.Answer != nil {
			tx.PutLastRead(c.LastRead(s.reading), s.reading.Began)
		}
		s.remember(tx)
		return nil
	})
}

// ReadState gives the facts that an action would be decided on, or the reasons why not.
func (a Admitter) ReadState(ctx context.Context, grant *kernel.Grant, query api.StateQuery) (api.Snapshot, []api.Reason, error) {
	c := kernel.Locate(a.Current(), grant, query)
	var facts kernel.Facts
	if err := a.Store.View(ctx, func(tx *store.Tx) error { facts = tx.Facts(kernel.Wants{Grant: grant.ID}); return nil }); err != nil {
		return api.Snapshot{}, nil, err
	}
	if why := c.Refusals(facts); why != nil {
		return api.Snapshot{}, why, nil
	}
	reading := c.Read(facts, a.Caller(connector.For(ctx, grant.ID), c.Action, c.Action.Destinations), nil)
	snapshot, event, why := c.Snapshot(reading)
	if why != nil {
		return snapshot, why, nil
	}
	return snapshot, nil, a.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Record(event)
		tx.PutLastRead(c.LastRead(reading), reading.Began)
		return nil
	})
}
