package engine

import (
	"context"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/engine/shadow"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// Request is the caller's side of a proposal.
type Request struct {
	Grant *kernel.Grant
	// Key is an optional idempotency key. A repeat of the request gets the same candidate.
	Key string
	// Wait is how long to wait for the intent to close or to need a person.
	Wait time.Duration

	// task is set if the proposal came as an A2A message.
	task store.Task
	// fromPerson exempts the request from the agents' database slots.
	fromPerson bool

	// batchID identifies the proposal's batch, if that has an idempotency key.
	batchID string
	// batchLock makes a batch take one database slot at a time, like any other request.
	batchLock *sync.Mutex
	// moreInBatch is set if later proposals of the batch are still undecided.
	moreInBatch bool
}

// Propose decides a proposal, and then waits up to r.Wait for its intent. A refusal is a decision,
// not an error. After an error the caller cannot tell whether the proposal was admitted. It can
// safely propose again, which finds the intent if there is one.
func (e *Engine) Propose(ctx context.Context, r Request, p api.Proposal) (d api.Decision, err error) {
	ctx = tracing.WithParent(ctx, p.Traceparent, p.Tracestate)
	ctx, span := tracing.Start(ctx, tracing.KindInternal, "propose", "doorsill.grant", r.Grant.ID)
	defer func() { endProposeSpan(span, d, err) }()
	p.Traceparent, p.Tracestate = tracing.Current(ctx)
	if caller := ratelimit.CallerFrom(ctx); caller != nil && caller.Inactive {
		p = kernel.TruncateProposal(p)
	}
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) error {
		current := snapshot.ForRequestor(r.Grant.Requestor)
		// An unknown action name is text that an agent wrote, which must stay out of spans.
		if current.Actions[p.Action] != nil {
			span.SetAttributes("doorsill.action", p.Action)
		}
		d, err = e.submit(ctx, r, snapshot, kernel.Prepare(current, r.Grant, p))
		return err
	})
	return d, err
}

// submission is the state of one candidate while it is being decided.
type submission struct {
	engine     *Engine
	request    Request
	snapshot   *active.Snapshot
	candidate  *kernel.Candidate
	comparison *shadow.Proposal // nil unless a release is on trial

	// These are set by readInputs.
	joinCheck kernel.JoinCheck
	reading   *kernel.Reading // nil if the stored facts alone decide the candidate
	timer     *readTimer
	cache     readCache

	// These are set by decide.
	digest     string                   // of the candidate, if the request has an idempotency key
	ruling     *kernel.Ruling           // nil if the idempotency key was used before
	result     *store.IdempotencyRecord // nil until the candidate is decided
	written    store.IntentSnapshot
	sent       chan *kernel.Intent // nil unless the intent passed the gate with the decision
	needsFetch bool                // set for an admitted read whose call has yet to be made
}

// submit decides a candidate and waits for its intent, if it has one.
func (e *Engine) submit(ctx context.Context, r Request, snapshot *active.Snapshot, c *kernel.Candidate) (api.Decision, error) {
	ctx = connector.WithGrant(ctx, r.Grant.ID)
	s := &submission{
		engine:     e,
		request:    r,
		snapshot:   snapshot,
		candidate:  c,
		comparison: e.shadow.Watch(snapshot, r.Grant, c),
		cache:      readCache{},
	}
	if err := s.run(ctx); err != nil {
		return api.Decision{}, err
	}
	s.comparison.Submit(s.ruling)
	decision := s.result.Decision
	if s.result.Intent == "" {
		return decision, nil
	}
	if !r.moreInBatch {
		ratelimit.CallerFrom(ctx).Decided()
	}
	if decision.Decision == api.Paused {
		r.Wait = 0
	}
	var err error
	decision.Intent, err = e.awaitIntent(ctx, r, s.result.Intent, s.sent, (*kernel.Intent).IsAtRest)
	return decision, err
}

// run reads and decides until there is a result. The memory reserved for the targets' answers is
// released when it returns, so it is not held during the wait for the intent.
func (s *submission) run(ctx context.Context) error {
	ctx, releaseMemory := ratelimit.TrackAnswers(ctx)
	defer releaseMemory()
	// A second pass is needed only if the intent to join has just finished or become void.
	for s.result == nil {
		if err := s.readInputs(ctx); err != nil {
			return err
		}
		if err := s.withDBSlot(ctx, func() error { return s.decide(ctx) }); err != nil {
			return err
		}
	}
	if s.needsFetch {
		return s.fetch(ctx)
	}
	return nil
}

func (s *submission) withDBSlot(ctx context.Context, step func() error) error {
	return s.engine.withRequestSlot(ctx, s.request, step)
}

// readInputs makes the calls to targets that the decision needs. It makes none if the stored facts
// already decide the candidate.
func (s *submission) readInputs(ctx context.Context) error {
	e, c := s.engine, s.candidate
	var facts kernel.Facts
	var isRepeat bool
	err := s.withDBSlot(ctx, func() error {
		// These facts only choose the reads. The decision loads its own, in its transaction.
		return e.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
			facts, err = tx.Facts(c.FactQuery(nil))
			if err != nil || s.request.Key == "" {
				return err
			}
			earlier, err := tx.IdempotencyRecord(s.request.Grant.ID, s.request.Key)
			isRepeat = earlier != nil
			return err
		})
	})
	if err != nil || isRepeat {
		return err
	}

	// The candidate must not join a waiting intent that can no longer pass the gate.
	if waiting := c.WaitingDuplicate(facts); waiting != nil {
		staleness, err := e.stopIfStale(ctx, waiting.ID, staleReadTimeout)
		if err != nil {
			return err
		}
		if staleness.Stopped {
			return s.readInputs(ctx)
		}
	}
	if finished := c.NeedsJoinCheck(facts); finished != nil {
		if err := s.checkJoin(ctx, finished, facts.Now); err != nil {
			return err
		}
	}
	facts.JoinCheck = s.joinCheck
	if kernel.Decide(c, facts, nil, kernel.DecideParams{}) != nil {
		return nil
	}
	return s.readState(ctx, facts)
}

// checkJoin reads back the finished intent that the candidate would join, to learn whether its
// result is still true.
func (s *submission) checkJoin(ctx context.Context, finished *kernel.Intent, now time.Time) error {
	e := s.engine
	action, err := e.releases.ActionFor(ctx, finished)
	if err != nil {
		return err
	}
	var later kernel.LaterChanges
	if s.candidate.NeedsLaterChanges(finished, action.Contract) {
		err = s.withDBSlot(ctx, func() error {
			return e.store.Read(ctx, func(tx *store.ReadTx) (err error) {
				later, err = tx.LaterChanges(finished)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	call, overloaded := e.proposalCaller(ctx, action)
	s.joinCheck = outbound.Run(s.candidate.CheckJoin(finished, action.Contract, later, now), call).Result()
	return overloaded()
}

// readState reads the state that the candidate's contract and policy depend on.
func (s *submission) readState(ctx context.Context, facts kernel.Facts) error {
	e, c := s.engine, s.candidate
	call, overloaded := e.proposalCaller(ctx, c.Action)
	call = limitMemory(ctx, c.Action.Name+" state", call)
	if c.Action.Effect == contract.Read {
		call = s.cache.wrap(reserveReplySpace(ctx, call))
	} else if err := e.checkQueueCapacity(ctx, sendConnector(c.Action)); err != nil {
		return err
	}
	undo, undoCall, err := e.prepareUndo(ctx, c.Undoes)
	if err != nil {
		return err
	}
	s.timer = startReadTimer()
	call = s.comparison.RecordCalls(facts, s.timer.wrap(c.Action.Release, call))
	s.reading = outbound.RunWithUndo(c.Read(facts, undo), call, undoCall).Result()
	return overloaded()
}

// decide commits the decision. If the connector can take a send now, the intent may pass the gate
// in the same transaction, on the same reading. That is the usual path. Otherwise the intent is
// queued, and the scheduler takes it through gate.go later.
func (s *submission) decide(ctx context.Context) error {
	e, c := s.engine, s.candidate
	params := kernel.DecideParams{Candidate: ids.New("cand"), Intent: ids.New("int"), Key: ids.Key(), Batch: s.request.batchID}
	var reserved *Job
	if s.reading != nil && c.Action.Effect != contract.Read {
		reserved = e.scheduler.reserve(ctx, sendConnector(c.Action))
	}
	var passed *attempt
	if reserved != nil {
		params.SendNow = true
		defer func() { e.scheduler.sendReserved(reserved, passed) }()
	}

	startedAt := time.Now()
	err := e.store.Write(ctx, func(tx *store.WriteTx) error { return s.commit(tx, params, ratelimit.CallerName(ctx)) })
	if err != nil { // an attempt may not be on disk, so it must not be sent
		return err
	}
	if r := s.ruling; r != nil && r.Change != nil && r.Change.Order != nil {
		s.sent = make(chan *kernel.Intent, 1)
		passed = &attempt{written: s.written, order: r.Change.Order, action: c.Action, startedAt: startedAt, done: s.sent}
	}
	return nil
}

// commit is the transaction of the decision, and may run more than once. It leaves s.result nil if
// the kernel needs reads that have not been made.
func (s *submission) commit(tx *store.WriteTx, params kernel.DecideParams, caller string) (err error) {
	c := s.candidate
	s.ruling = nil
	s.needsFetch = false
	s.result, err = s.earlierResult(tx)
	if err != nil || s.result != nil {
		return err
	}

	facts, err := tx.Facts(c.FactQuery(s.reading))
	if err != nil {
		return err
	}
	facts.JoinCheck = s.joinCheck
	if err := s.snapshot.CheckCurrent(tx.ReadTx); err != nil {
		return err
	}
	// If the reading is too old to send on, the intent is queued and its gate reads again.
	params.SendNow = params.SendNow && s.timer.isFresh(s.reading, facts.Now)
	s.ruling = kernel.Decide(c, facts, s.reading, params)
	if s.ruling == nil {
		return nil
	}
	if err := s.engine.limitRefusals(caller, c.Proposal, s.ruling); err != nil {
		return err
	}
	s.comparison.RecordInputs(facts, s.reading, params)

	s.result = &store.IdempotencyRecord{Request: s.digest, Decision: s.ruling.Decision}
	tx.Record(s.ruling.Events...)
	tx.ChargeRead(params.Candidate, s.ruling.Charges)
	if s.ruling.Step != nil {
		tx.AddStep(s.ruling.Run, s.ruling.Step)
	}
	for _, used := range s.ruling.PreApprovals {
		tx.PutPreApproval(used)
	}
	if s.ruling.MarkTold != nil {
		tx.Apply(s.ruling.MarkTold)
	}
	if change := s.ruling.Change; change != nil {
		s.written = tx.Apply(change)
		s.result.Intent = change.Intent.ID
	}
	if s.ruling.Vars != nil { // an admitted read
		s.completeFromCache(tx)
	}
	s.saveResult(tx)
	return nil
}

// earlierResult returns the result that is stored under the request's idempotency key, or nil. A
// grant that is no longer valid may not see that, so its request continues without the key.
func (s *submission) earlierResult(tx *store.WriteTx) (*store.IdempotencyRecord, error) {
	r := &s.request
	if r.Key == "" {
		return nil, nil
	}
	grant, err := tx.Grant(r.Grant.ID)
	if err != nil {
		return nil, err
	}
	if grant.CheckActive(tx.Now()) != nil {
		r.Key = ""
		return nil, nil
	}
	s.digest = s.candidate.Digest()
	earlier, err := tx.IdempotencyRecord(r.Grant.ID, r.Key)
	if earlier != nil && earlier.Request != s.digest {
		return nil, kernel.Mismatchf("this Idempotency-Key or batch id was used for another request; use a new one")
	}
	return earlier, err
}

// saveResult stores the result under the request's idempotency key, if it has one.
func (s *submission) saveResult(tx *store.WriteTx) {
	r := s.request
	if r.Key == "" {
		return
	}
	tx.PutIdempotencyRecord(r.Grant.ID, r.Key, *s.result)
	if r.task.ID != "" {
		r.task.At = tx.Now()
		tx.AddTask(r.task)
	}
}

// sendConnector returns the connector that executes an action.
func sendConnector(action *release.Action) *release.Connector {
	return action.Release.Connectors[action.Execute.Connector()]
}
