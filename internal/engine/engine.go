// Package engine does the I/O for the one path that every change takes. At each step it gathers
// facts from the store and the target, asks the kernel for a ruling, and commits that ruling. It
// contains no rule of its own and does not depend on any protocol.
//
// Read these files in order to follow a change:
//
//	propose.go   decide a proposal, which may create an intent
//	gate.go      check everything again, and commit the attempt
//	send.go      call the target, and record the outcome
//	readback.go  read the target to learn whether the change took effect
//
// scheduler.go starts the last three steps when the store says that they are due. lease.go and
// report.go replace send.go when a worker makes the call. agent.go and operator.go have the
// requests that agents and people make about an existing intent.
//
// Every read of a target goes through calls.go. The limits are in backpressure.go (on agents),
// throttle.go and semaphore.go (a connector's configured limits), ratelimit.go (a target's
// Retry-After) and memory.go (the size of answers).
package engine

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/shadow"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/store"
)

// Config lists the dependencies of an [Engine].
type Config struct {
	Store    *store.Store
	Releases *active.Releases
	// Log defaults to a logger that discards everything.
	Log *slog.Logger
	// Keys returns the current signing keys. It is required only to lease orders to workers.
	Keys func() signing.Keys
	// Delegator issues the grants that a send passes to a remote agent. It may be nil.
	Delegator connector.Delegator
	// Shadow compares the release on trial with the active release. It may be nil.
	Shadow *shadow.Comparer
	// Executor runs the scheduler's jobs. By default each job gets its own goroutine.
	Executor Executor
}

// Engine takes proposals through the decision, the gate, the send and the readback. It is safe for
// concurrent use. All durable state is in the store, so several engines can share one database, and
// a new engine continues where a crashed one stopped.
type Engine struct {
	store     *store.Store
	releases  *active.Releases
	log       *slog.Logger
	keys      func() signing.Keys
	delegator connector.Delegator
	shadow    *shadow.Comparer

	scheduler *scheduler
	dbSlots   *ratelimit.Semaphore
	throttles throttles
	health    callLog
	// refusedBytes has a rate limiter for each credential. See limitRefusals.
	refusedBytes ratelimit.Limiters

	claimReads *claimReads
	// leasingReads has the ids of the worker reads that a claim is trying to lease, so that the
	// claims in this process do not all compete for the same one.
	leasingReads sync.Map
}

// New returns an engine. It starts no goroutine: a server then calls [Engine.Start], and a
// simulation calls [Engine.Step].
func New(config Config) *Engine {
	e := &Engine{
		store:      config.Store,
		releases:   config.Releases,
		log:        cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		keys:       config.Keys,
		delegator:  config.Delegator,
		shadow:     config.Shadow,
		dbSlots:    ratelimit.NewSemaphore(dbSlotCount, dbSlotCount),
		throttles:  throttles{byConnector: map[string]*throttle{}},
		health:     callLog{byConnector: map[string]Calls{}},
		claimReads: newClaimReads(),
	}
	e.scheduler = newScheduler(e, config.Executor)
	return e
}

// Start runs the scheduler in the background until [Engine.Stop]. The scheduler picks up every open
// intent in the store.
func (e *Engine) Start() { e.scheduler.running.Go(e.scheduler.loop) }

// Stop starts no more jobs and grants no more leases. It waits for the sends in flight until ctx
// ends, and then interrupts them, which leaves them in doubt. When it returns, every request that
// was waiting for an intent is answered with the intent's current state.
func (e *Engine) Stop(ctx context.Context) { e.scheduler.stop(ctx) }

// Stopped returns a channel that is closed when [Engine.Stop] has finished.
func (e *Engine) Stopped() <-chan struct{} { return e.scheduler.stopped }

// Releases returns the releases that the engine decides under.
func (e *Engine) Releases() *active.Releases { return e.releases }
