package engine

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// readCache has the answers to the state reads of a read action. If the action's own call is one of
// those, the agent gets exactly the data that was decided on, for one call and one commit.
type readCache map[string]connector.Outcome

// wrap returns a caller that answers from the cache, and uses call on a miss.
func (cache readCache) wrap(call outbound.Caller) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		key := name + string(canon.Bytes(request))
		if cache[key].Delivery != connector.Answered {
			cache[key] = call(name, request)
		}
		return cache[key]
	}
}

// completeFromCache completes an admitted read in the transaction of its decision. If that would
// take another call, it sets needsFetch instead.
func (s *submission) completeFromCache(tx *store.WriteTx) {
	cacheOnly := s.cache.wrap(func(string, canon.Object) connector.Outcome {
		s.needsFetch = true
		return connector.Outcome{}
	})
	fetched, failure := outbound.Run(s.candidate.Action.Fetch(s.ruling.Vars), cacheOnly).Result()
	// This is what a repeat of the request gets until the read has returned.
	s.result.Decision = kernel.ReadNotReturned(s.result.Decision)
	if !s.needsFetch {
		s.recordReadResult(tx, fetched, failure)
	}
}

// fetch makes the call of an admitted read. The agent gets the data only after the read is recorded.
func (s *submission) fetch(ctx context.Context) error {
	action := s.candidate.Action
	s.reading = new(*s.reading) // a copy, because a shadow comparison may be using the original
	call := s.engine.caller(ctx, action, action.Destinations)
	call = s.cache.wrap(skipIfReplyFull(ctx, limitMemory(ctx, action.Name, call)))
	fetched, failure := outbound.Run(action.Fetch(s.ruling.Vars), call).Result()
	s.reading.Secrets = canon.Distinct(s.reading.Secrets, fetched.Secrets)
	if failure == nil {
		fetched, failure = reserveResultSpace(ctx, action.Contract, fetched)
	}
	return s.engine.store.Write(context.WithoutCancel(ctx), func(tx *store.WriteTx) error {
		s.recordReadResult(tx, fetched, failure)
		s.saveResult(tx)
		return nil
	})
}

func (s *submission) recordReadResult(tx *store.WriteTx, fetched contract.FetchResult, failure error) {
	var event kernel.Event
	s.result.Decision, event = kernel.CompleteRead(s.candidate, s.reading, s.ruling.Decision, fetched, failure)
	if run := s.ruling.Run; run != nil && failure == nil {
		tx.MarkStepReturned(run)
	}
	tx.Record(event)
	if fetched.Answer != nil {
		tx.PutLastRead(s.candidate.LastRead(s.reading), s.reading.Began)
	}
}

// ReadState returns the facts that a proposal of an action would be decided on, or the reasons why
// the grant cannot have them.
func (e *Engine) ReadState(ctx context.Context, grant *kernel.Grant, query api.StateQuery) (api.Snapshot, []api.Reason, error) {
	c := kernel.PrepareStateRead(e.releases.Snapshot().ForRequestor(grant.Requestor), grant, query, traceOrigin(ctx))
	var facts kernel.Facts
	err := e.readWithSlot(ctx, func(tx *store.ReadTx) (err error) {
		facts, err = tx.Facts(kernel.FactQuery{Grant: grant.ID})
		return err
	})
	if err != nil {
		return api.Snapshot{}, nil, err
	}
	if reasons := c.Refusals(facts); reasons != nil {
		refused := kernel.RequestRefusedEvent(grant.ID, grant.Agent, "read-state", reasons[0].Code)
		return api.Snapshot{}, reasons, e.RecordAgentEvent(ctx, refused)
	}

	ctx, releaseMemory := ratelimit.TrackAnswers(ctx)
	defer releaseMemory()
	call, overloaded := e.proposalCaller(connector.WithGrant(ctx, grant.ID), c.Action)
	reading := outbound.Run(c.Read(facts, nil), limitMemory(ctx, c.Action.Name+" state", call)).Result()
	if err := overloaded(); err != nil {
		return api.Snapshot{}, nil, err
	}
	state, event, reasons := c.Snapshot(reading, ids.New("state"))
	if reasons != nil {
		return state, reasons, nil
	}
	return state, nil, e.writeWithSlot(ctx, func(tx *store.WriteTx) error {
		tx.Record(event)
		tx.PutLastRead(c.LastRead(reading), reading.Began)
		return nil
	})
}
