package engine

import (
	"context"

	"github.com/doorsill/doorsill/internal/base/ids"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// readCache is what the state reads of a read were answered. A read whose state is its
// own data then shows the agent just what was decided on, for one call and one commit.
type readCache map[string]connector.Outcome

// wrap answers a call as it was answered before, and leaves any other to call.
func (a readCache) wrap(call outbound.Caller) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		key := name + string(canon.Bytes(request))
		if a[key].Delivery != connector.Answered {
			a[key] = call(name, request)
		}
		return a[key]
	}
}

// completeFromCache completes an admitted read in the transaction of its decision, if it needs no further call.
func (s *submission) completeFromCache(tx *store.Tx) {
	got, failure := outbound.Run(s.candidate.Action.Fetch(s.ruling.Vars), s.cache.wrap(func(string, canon.Object) connector.Outcome {
		s.needsFetch = true
		return connector.Outcome{}
	})).Result()
	s.result.Decision = kernel.ReadNotReturned(s.result.Decision)
	if !s.needsFetch { // that is what a repeat gets until the read has returned
		s.recordReadResult(tx, got, failure)
	}
}

// fetch makes an admitted read. Its data is handed over only once it is on record.
func (s *submission) fetch(ctx context.Context) error {
	c := s.candidate
	reading := *s.reading // a shadow trial may be looking at it
	call := s.cache.wrap(skipIfReplyFull(ctx, limitMemory(ctx, c.Action.Name, s.Caller(ctx, c.Action, c.Action.Destinations))))
	got, failure := outbound.Run(c.Action.Fetch(s.ruling.Vars), call).Result()
	reading.Secrets = canon.Distinct(reading.Secrets, got.Secrets)
	if failure == nil {
		got, failure = reserveResultSpace(ctx, c.Action.Contract, got)
	}
	s.reading = &reading
	return s.Store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		s.recordReadResult(tx, got, failure)
		s.saveKeyedResult(tx)
		return nil
	})
}

func (s *submission) recordReadResult(tx *store.Tx, got contract.FetchResult, failure error) {
	var event kernel.Event
	s.result.Decision, event = kernel.CompleteRead(s.candidate, s.reading, s.ruling.Decision, got, failure)
	if run := s.ruling.Run; run != nil && failure == nil {
		tx.MarkStepReturned(run)
	}
	tx.Record(event)
	if got.Answer != nil {
		tx.PutLastRead(s.candidate.LastRead(s.reading), s.reading.Began)
	}
}

// ReadState gives the facts that an action would be decided on, or the reasons why not.
func (a Engine) ReadState(ctx context.Context, grant *kernel.Grant, query api.StateQuery) (api.Snapshot, []api.Reason, error) {
	c := kernel.PrepareStateRead(a.Snapshot().ForRequestor(grant.Requestor), grant, query, traceOrigin(ctx))
	var facts kernel.Facts
	if err := a.viewWithSlot(ctx, func(tx *store.Tx) error { facts = tx.Facts(kernel.FactQuery{Grant: grant.ID}); return nil }); err != nil {
		return api.Snapshot{}, nil, err
	}
	if why := c.Refusals(facts); why != nil {
		return api.Snapshot{}, why, a.WithDBSlot(ctx, func() error {
			return a.Store.RecordEvent(ctx, kernel.RequestRefusedEvent(grant.ID, grant.Agent, "read-state", why[0].Code))
		})
	}
	ctx, release := ratelimit.TrackAnswers(ctx)
	defer release()
	call, crowded := a.ProposalCaller(connector.WithParty(ctx, grant.ID), c.Action)
	reading := outbound.Run(c.Read(facts, nil), limitMemory(ctx, c.Action.Name+" state", call)).Result()
	if err := crowded(); err != nil {
		return api.Snapshot{}, nil, err
	}
	snapshot, event, why := c.Snapshot(reading, ids.New("state"))
	if why != nil {
		return snapshot, why, nil
	}
	return snapshot, nil, a.writeWithSlot(ctx, func(tx *store.Tx) error {
		tx.Record(event)
		tx.PutLastRead(c.LastRead(reading), reading.Began)
		return nil
	})
}
