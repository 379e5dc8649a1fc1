package sim

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	monitor "github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/store"
)

// history is the state of one run, which starts from an empty database.
type history struct {
	*Simulator
	Result
	timeline
	ctx      context.Context
	random   *rand.Rand
	variant  variant
	rates    faultRates
	replicas []*replica
	workers  []*process
	enrolled map[*process]api.Worker
	target   *target
	service  *service
	oracle   oracle
	grants   []*kernel.Grant
	polling  map[poll]bool
	nextWake time.Time
	proposed []paymentArgs

	// store reaches the database without delays or faults. The replicas have their own.
	store *store.Store
	// commits is the number of the latest transaction. The oracle orders events by these numbers.
	commits int
	clock   wallClock

	monitor  *monitor.Monitor
	snapshot snapshot
	losses   []loss
	// journalSavedAt is the number of the last commit before the journal was saved.
	journalSavedAt int
}

// faultRates has the probability of each kind of fault at each point where it can occur.
type faultRates struct{ crash, commit, stall, stale, network, delay float64 }

// replica is one server.
type replica struct {
	process
	engine   *engine.Engine
	store    *store.Store
	releases *active.Releases
	executor *executor
	// claimReads is shared by the replica's claims, because one claim may take over another's read.
	claimReads map[string]*stateRead
}

// Run runs the history of a seed.
func (s *Simulator) Run(ctx context.Context, seed uint64) Result {
	h := &history{
		Simulator: s,
		Result:    Result{Counts: map[string]int{}, Options: s.options()},
		timeline:  timeline{startedAt: time.Now(), woken: make(chan struct{}, 1)},
		ctx:       ctx,
		random:    rand.New(rand.NewPCG(seed, 0)),
		polling:   map[poll]bool{},
		oracle:    newOracle(),
	}
	s.history = h
	h.variant = variant{kind: pick(h, kinds...), leased: h.chance(0.3), checksAmount: h.chance(0.5)}
	h.rates = faultRates{
		crash:   pick(h, 0, 0.01, 0.04),
		commit:  pick(h, 0, 0.02, 0.08),
		stall:   pick(h, 0, 0.03, 0.15),
		stale:   pick(h, 0, 0.3),
		network: pick(h, 0.05, 0.4, 0.7),
		delay:   pick(h, 0.02, 0.2, 0.4, 0.8),
	}
	h.target = newTarget(h)
	h.service = &service{history: h, values: []value{{text: pick(h, "one", "key="+secret)}}}
	h.tracef("variant %+v, fault rates %+v", h.variant, h.rates)
	if err := h.setUp(); err != nil {
		h.violatef("the simulator could not start: %v", err)
		return h.Result
	}

	h.scheduleActors()
	if h.chance(0.3) {
		h.service.scheduleActors()
	}
	if h.chance(0.35) {
		h.scheduleClockSteps()
	}
	if h.chance(0.35) {
		h.scheduleLosses()
	}
	h.run()

	h.audit()
	h.auditExport()
	h.service.audit()
	return h.Result
}

func (h *history) setUp() error {
	if err := h.eachTable(h.ctx, "DELETE FROM @;"); err != nil {
		return err
	}
	h.database.SetDatabaseClock(h.clock.now)
	h.store = h.database.WithClock(time.Now)
	if _, err := h.store.Unlock(h.ctx, map[string]datakey.Key{"sim": datakey.New()}, false); err != nil {
		return err
	}
	for n := range 1 + h.random.IntN(3) {
		// The releases survive a crash, because compiling them again would take most of the run time.
		releases := active.New(h.newStoreView(), h.options(), discardLog)
		if err := releases.Activate(h.ctx, h.release(h.variant)); err != nil {
			return err
		}
		r := &replica{process: process{name: fmt.Sprint("replica ", n)}, store: h.store, releases: releases}
		r.restart = func() {
			h.saveClockSteps(r)
			h.startReplica(r)
		}
		h.replicas = append(h.replicas, r)
	}
	h.workers = []*process{{name: "workload:one"}, {name: "workload:two"}}
	if err := h.createPrincipals(); err != nil {
		return err
	}
	for _, r := range h.replicas {
		h.startReplica(r)
	}
	return nil
}

// startReplica gives a replica a new engine and store, which know only the clock steps that the database has
// recorded.
func (h *history) startReplica(r *replica) {
	r.store = h.newStoreView()
	r.executor = &executor{history: h, replica: r}
	r.engine = engine.New(engine.Config{Store: r.store, Releases: r.releases, Keys: h.signingKeys, Executor: r.executor})
	r.claimReads = map[string]*stateRead{}
	_, err := r.store.SyncClock(h.ctx)
	h.must(err)
}

// newStoreView returns a view of the database that has its own count of clock steps, and is subject to faults.
func (h *history) newStoreView() *store.Store {
	return h.database.WithClock(time.Now).WithInterceptor(h.transact)
}

// chance returns true with the given probability.
func (h *history) chance(probability float64) bool { return h.random.Float64() < probability }

// fault decides at random whether to inject the named fault, and counts it if so. It returns false after the fault
// period.
func (h *history) fault(name string, probability float64) bool {
	if time.Since(h.startedAt) >= faultPeriod || !h.chance(probability) {
		return false
	}
	h.Counts[name]++
	h.tracef("fault: %s", name)
	return true
}

// randomDuration returns a whole number of milliseconds, from one to longest.
func (h *history) randomDuration(longest time.Duration) time.Duration {
	return time.Duration(1+h.random.Int64N(max(longest.Milliseconds(), 1))) * time.Millisecond
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) tracef(format string, args ...any) {
	h.Trace = append(h.Trace, fmt.Sprintf("%7.3f ", time.Since(h.startedAt).Seconds())+fmt.Sprintf(format, args...))
}

func (h *history) violatef(format string, args ...any) {
	h.tracef("VIOLATION "+format, args...)
	h.Violations = append(h.Violations, fmt.Sprintf(format, args...))
}

// inspect reads the database from outside the history, so no time passes and no fault is injected.
func inspect[T any](h *history, read func(*store.ReadTx) (T, error)) T {
	value, err := store.Get(h.ctx, h.store, read)
	h.must(err)
	return value
}

// storedIntent returns an intent as the database has it, or nil.
func (h *history) storedIntent(id string) *kernel.Intent {
	return inspect(h, func(tx *store.ReadTx) (*kernel.Intent, error) { return tx.PeekIntent(id) })
}

var discardLog = slog.New(slog.DiscardHandler)

var admin = api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}
