// Package engine is the I/O around the kernel's decisions: on proposals, and on
// what people and agents ask of an intent. Every door comes through here. It
// holds no rule, and knows no protocol.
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

// Engine takes proposals and requests.
type Engine struct {
	*active.Releases
	// Reserve holds a place for one send through a connector, if one is free
	// now. Send is then called once, with nil if nothing passed the gate.
	Reserve func(*release.Connector) (send func(*Pass), free bool)
	// Draining is closed when the server stops, which ends every wait.
	Draining <-chan struct{}
	// Shadow compares the release on trial with the active one. It may be nil.
	Shadow *shadow.Comparer
}

// Request is what comes with a proposal.
type Request struct {
	Grant *kernel.Grant
	// Key makes a repeat of the request get the same candidate. It may be empty.
	Key string
	// Batch stands for the batch that it is part of, if any.
	Batch string
	// Wait is how long to wait for the intent to close or to need a person.
	Wait time.Duration

	task store.Task
	// batchLock lets the proposals of a batch join the agents' line one at a time, as the one request that they are.
	batchLock *sync.Mutex
	// moreInBatch says that other proposals of its batch may still be undecided.
	moreInBatch bool
	// fromPerson is set for a person's request, which does not join that line.
	fromPerson bool
}

// Propose decides a proposal. An error may leave it admitted.
func (a Engine) Propose(ctx context.Context, r Request, p api.Proposal) (d api.Decision, err error) {
	ctx, span := tracing.Start(tracing.Under(ctx, p.Traceparent, p.Tracestate), tracing.Step, "propose", "doorsill.grant", r.Grant.ID)
	defer func() { endProposeSpan(span, d, err) }()
	p.Traceparent, p.Tracestate = tracing.Of(ctx)
	if caller := ratelimit.CallerFrom(ctx); caller != nil && caller.Inactive {
		p = kernel.TruncateProposal(p)
	}
	err = a.WithSnapshot(ctx, func(g *active.Snapshot) error {
		current := g.ForRequestor(r.Grant.Requestor)
		if current.Actions[p.Action] != nil { // any other name is an agent's own text
			span.Note("doorsill.action", p.Action)
		}
		d, err = a.submit(ctx, r, g, kernel.Prepare(current, r.Grant, p))
		return err
	})
	return d, err
}

func endProposeSpan(span tracing.Span, d api.Decision, err error) {
	span.Note("doorsill.candidate", d.Candidate, "doorsill.decision", string(d.Decision))
	if d.Intent != nil {
		span.Note("doorsill.intent", d.Intent.ID, "doorsill.state", string(d.Intent.State))
	}
	span.End(err != nil)
}

// traceOrigin is the trace of ctx, as the kernel takes it.
func traceOrigin(ctx context.Context) (o kernel.Origin) {
	o.Traceparent, o.Tracestate = tracing.Of(ctx)
	return o
}

// Compensate proposes the undo of an intent.
func (a Engine) Compensate(ctx context.Context, r Request, id string) (d api.Decision, err error) {
	original, now, err := a.loadOwnIntent(ctx, r.Grant, id)
	if err != nil {
		return api.Decision{}, err
	}
	under, err := a.ActionFor(ctx, original)
	if err != nil {
		return api.Decision{}, err
	}
	return a.compensate(ctx, r, original, under, now)
}

func (a Engine) compensate(ctx context.Context, r Request, original *kernel.Intent, under *release.Action, now time.Time) (d api.Decision, err error) {
	err = a.WithSnapshot(ctx, func(g *active.Snapshot) error {
		c, err := kernel.PrepareCompensation(g.ForRequestor(r.Grant.Requestor), r.Grant, original, under.Contract, traceOrigin(ctx), now)
		if err == nil {
			d, err = a.submit(ctx, r, g, c)
		}
		return err
	})
	return d, err
}

// submission is one candidate on its way to a decision.
type submission struct {
	Engine
	Request
	releases      *active.Snapshot
	candidate     *kernel.Candidate
	cache         readCache
	reading       *kernel.Reading
	timer         *active.ReadTimer
	recheckResult kernel.JoinCheck
	comparison    *shadow.Proposal // nil unless a release is on trial

	ruling     *kernel.Ruling // nil if the key was used before
	result     *store.IdempotencyRecord
	written    store.IntentSnapshot
	sent       chan *kernel.Intent // nil unless it has passed the gate
	needsFetch bool                // it is an admitted read whose call is still to make
}

func (a Engine) submit(ctx context.Context, r Request, g *active.Snapshot, c *kernel.Candidate) (api.Decision, error) {
	ctx = connector.WithParty(ctx, r.Grant.ID)
	s := &submission{Engine: a, Request: r, releases: g, candidate: c, cache: readCache{}, comparison: a.Shadow.Watch(g, r.Grant, c)}
	if err := s.resolve(ctx); err != nil {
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
	decision.Intent, err = a.awaitIntent(ctx, r.turn(a), r.Grant, s.result.Intent, r.Wait, s.sent, (*kernel.Intent).IsAtRest)
	return decision, err
}

// resolve comes to a result. It holds the memory for the targets' answers until then, and not through the wait for the intent.
func (s *submission) resolve(ctx context.Context) error {
	ctx, release := ratelimit.TrackAnswers(ctx)
	defer release()
	// A second round is needed only if the intent to join has just finished, or become void.
	for s.result == nil {
		if err := s.read(ctx); err != nil {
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

// turn runs one step at the store.
type turn func(ctx context.Context, step func() error) error

func (r Request) turn(a Engine) turn {
	if r.fromPerson {
		return func(_ context.Context, step func() error) error { return step() }
	}
	return a.WithDBSlot
}

func (s *submission) withDBSlot(ctx context.Context, step func() error) error {
	if s.batchLock != nil {
		s.batchLock.Lock()
		defer s.batchLock.Unlock()
	}
	return s.turn(s.Engine)(ctx, step)
}

// read reads the state, unless the record alone settles the candidate.
func (s *submission) read(ctx context.Context) error {
	c := s.candidate
	var facts kernel.Facts
	var keyed bool
	err := s.withDBSlot(ctx, func() error {
		return s.Store.ReadNoSnapshot(ctx, func(tx *store.Tx) error { // the decision rests on facts that it gathers itself
			facts, keyed = tx.Facts(c.FactQuery(nil)), s.Key != "" && tx.IdempotencyRecord(s.Grant.ID, s.Key) != nil
			return nil
		})
	})
	if err != nil || keyed {
		return err
	}
	stopped, err := s.stopEarlierIfStale(ctx, facts)
	if err != nil {
		return err
	}
	if stopped {
		return s.read(ctx)
	}
	if err := s.recheck(ctx, facts); err != nil {
		return err
	}
	facts.JoinCheck = s.recheckResult
	if kernel.Decide(c, facts, nil, kernel.DecideParams{}) != nil {
		return nil
	}
	call, crowded := s.ProposalCaller(ctx, c.Action)
	call = limitMemory(ctx, c.Action.Name+" state", call)
	if c.Action.Effect == contract.Read {
		call = s.cache.wrap(reserveReplySpace(ctx, call))
	} else if err := s.CheckQueueCapacity(ctx, c.Action.Release.Connectors[c.Action.Execute.Connector()]); err != nil {
		return err
	}
	undo, undoCall, err := s.PrepareUndo(ctx, c.Undoes)
	if err != nil {
		return err
	}
	s.timer = active.StartReadTimer()
	call = s.comparison.RecordCalls(facts, s.timer.Wrap(c.Action.Release, call))
	s.reading = outbound.RunWithUndo(c.Read(facts, undo), call, undoCall).Result()
	return crowded()
}

// decide commits the decision, and hands on the attempt if that passed the gate too.
func (s *submission) decide(ctx context.Context) error {
	c, means := s.candidate, kernel.DecideParams{Candidate: ids.New("cand"), Intent: ids.New("int"), Key: ids.Key(), Batch: s.Request.Batch}
	var pass *Pass
	if s.reading != nil && c.Action.Effect != contract.Read {
		var send func(*Pass)
		send, means.SendNow = s.Reserve(c.Action.Release.Connectors[c.Action.Execute.Connector()])
		if means.SendNow {
			defer func() { send(pass) }()
		}
	}
	asked := time.Now()
	if err := s.Store.Write(ctx, func(tx *store.Tx) error { return s.commit(tx, means, ratelimit.CallerName(ctx)) }); err != nil {
		return err
	}
	if r := s.ruling; r != nil && r.Change != nil && r.Change.Order != nil {
		s.sent = make(chan *kernel.Intent, 1)
		pass = &Pass{Intent: s.written, Order: r.Change.Order, Action: c.Action, StartedAt: asked, Sent: s.sent}
	}
	return nil
}

func (s *submission) commit(tx *store.Tx, means kernel.DecideParams, caller string) error {
	c := s.candidate
	s.ruling, s.result, s.needsFetch = nil, nil, false
	var digest string
	if s.Key != "" && tx.Grant(s.Grant.ID).CheckActive(tx.Now()) != nil {
		s.Key = "" // what the key was given is no longer this grant's to see
	}
	if s.Key != "" {
		digest = c.Digest()
		s.result = tx.IdempotencyRecord(s.Grant.ID, s.Key)
		if s.result != nil && s.result.Request != digest {
			return kernel.Mismatchf("this Idempotency-Key, or this id of a batch, was used for another request; use a new one")
		} else if s.result != nil {
			return nil
		}
	}
	facts := tx.Facts(c.FactQuery(s.reading))
	facts.JoinCheck = s.recheckResult
	if err := s.releases.CheckCurrent(tx); err != nil {
		return err
	}
	means.SendNow = means.SendNow && s.timer.IsFresh(s.reading, facts.Now) // or else it is queued, and its gate reads again
	s.ruling = kernel.Decide(c, facts, s.reading, means)
	if s.ruling == nil {
		return nil
	}
	if err := limitRefusals(caller, c.Proposal, s.ruling); err != nil {
		return err
	}
	s.comparison.RecordInputs(facts, s.reading, means)
	s.result = &store.IdempotencyRecord{Request: digest, Decision: s.ruling.Decision}
	tx.Record(s.ruling.Events...)
	tx.ChargeRead(means.Candidate, s.ruling.Charges)
	if step := s.ruling.Step; step != nil {
		tx.AddStep(s.ruling.Run, step)
	}
	for _, used := range s.ruling.PreApprovals {
		tx.PutPreApproval(used)
	}
	if told := s.ruling.Told; told != nil {
		tx.Apply(told)
	}
	if change := s.ruling.Change; change != nil {
		s.written = tx.Apply(change)
		s.result.Intent = change.Intent.ID
	}
	if s.ruling.Vars != nil {
		s.completeFromCache(tx)
	}
	s.saveKeyedResult(tx)
	return nil
}

func (s *submission) saveKeyedResult(tx *store.Tx) {
	if s.Key != "" {
		tx.PutIdempotencyRecord(s.Grant.ID, s.Key, *s.result)
	}
	s.task.At = tx.Now()
	if s.Key != "" && s.task.ID != "" {
		tx.AddTask(s.task)
	}
}
