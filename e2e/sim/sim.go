// Package sim plays random histories against the real kernel, store, admission,
// dispatch and reconciliation, on a fake clock and network, with crashes,
// lost commits, steps of the clock and late packets. It judges each by
// the target's own ledger. A history depends on nothing but its seed.
//
// It must run inside a testing/synctest bubble, which is its clock.
package sim

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	monitor "github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// faultPeriod is how long faults go on, and calm how long everything then has to come to rest.
	faultPeriod    = 6 * time.Second
	recoveryPeriod = 2 * time.Minute

	databaseFile = "sim.db"
)

// Simulator plays histories one after another, on one database that it empties between them.
type Simulator struct {
	folder   string
	database *store.Store
	tables   []string
	raw      *sql.DB
	releases map[variant]*release.Release
	keys     signing.Keys
	history  *history
}

// New keeps its files in a folder.
func New(ctx context.Context, folder string) (s *Simulator, err error) {
	s = &Simulator{folder: folder, releases: map[variant]*release.Release{}, keys: signing.Keys(nil).Rotated()}
	path := filepath.Join(folder, databaseFile)
	if s.database, err = store.Open(ctx, path); err != nil {
		return nil, err
	}
	s.database.SetObserver(func(e kernel.Event) { s.history.observe(e) })
	if s.raw, err = sql.Open("sqlite3", path); err != nil {
		return nil, err
	}
	s.raw.SetMaxOpenConns(1) // which has the temporary tables
	const query = `SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('migrations', 'sqlite_sequence')`
	var names string
	if err := s.raw.QueryRowContext(ctx, query).Scan(&names); err != nil {
		return nil, err
	}
	s.tables = strings.Split(names, ",")
	return s, s.eachTable(ctx, "CREATE TEMP TABLE saved_@ AS SELECT * FROM @;")
}

// eachTable runs statements in one transaction, with each table's name in the place of @.
func (s *Simulator) eachTable(ctx context.Context, statements string) error {
	var all strings.Builder
	for _, table := range s.tables {
		all.WriteString(strings.ReplaceAll(statements, "@", table))
	}
	_, err := s.raw.ExecContext(ctx, "BEGIN;"+all.String()+"COMMIT")
	return err
}

// Close closes the database.
func (s *Simulator) Close() error { return errors.Join(s.raw.Close(), s.database.Close()) }

// Result is what came of one history.
type Result struct {
	// Violations names each promise that was broken.
	Violations []string
	// Trace is what happened, step by step.
	Trace []string
	// Tally counts what was met with: states, faults and sends.
	Tally map[string]int
	// Export is its record, and Options what the releases in that are read with.
	Export  []byte
	Options release.Options
}

// history is one run from an empty database.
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
	orders   []order

	// store is the oracle's way to the database, and commits counts the replicas' transactions, which it numbers.
	store   *store.Store
	commits int
	clock   wallClock

	monitor  *monitor.Monitor
	snapshot snapshot
	losses   []loss
	// saved is the last commit before the journal was saved.
	saved int
}

// faultRates is how likely each kind of fault is at each step of the storm.
type faultRates struct{ crash, commit, stall, stale, network, delay float64 }

// replica is one server.
type replica struct {
	process
	*engine.Engine
	store    *store.Store
	releases *active.Releases
	executor *executor
	// claimReads is shared by its claims, since one may take over another's read.
	claimReads map[string]*stateRead
}

// Run plays the history of a seed.
func (s *Simulator) Run(ctx context.Context, seed uint64) Result {
	h := &history{Simulator: s, ctx: ctx, random: rand.New(rand.NewPCG(seed, 0)), polling: map[poll]bool{}, oracle: newOracle()}
	h.woken = make(chan struct{}, 1)
	h.Tally, h.Options, h.began, s.history = map[string]int{}, s.options(), time.Now(), h
	h.variant = variant{kind: pick(h, kinds...), leased: h.chance(0.3), exact: h.chance(0.5)}
	h.rates = faultRates{pick(h, 0, 0.01, 0.04), pick(h, 0, 0.02, 0.08), pick(h, 0, 0.03, 0.15), pick(h, 0, 0.3), pick(h, 0.05, 0.4, 0.7), pick(h, 0.02, 0.2, 0.4, 0.8)}
	h.target = newTarget(h)
	h.service = &service{history: h, values: []value{{text: pick(h, "one", "key="+secret)}}}
	h.tracef("a %s target, leased %v, exact %v, odds %+v", h.variant.kind, h.variant.leased, h.variant.exact, h.rates)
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
		d := &active.Releases{Store: h.store, Options: h.options(), Log: slog.New(slog.DiscardHandler)}
		if err := d.Activate(h.ctx, h.release(h.variant)); err != nil {
			return err
		}
		r := &replica{process: process{name: fmt.Sprint("replica ", n)}, store: h.store, releases: d}
		r.restart = func() {
			h.storeSteps(r)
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

// startReplica begins a life that knows nothing of the clock's steps but what the database has.
func (h *history) startReplica(r *replica) {
	r.store = h.database.WithClock(time.Now).WithInterceptor(h.transact)
	r.releases.Store = r.store
	r.executor = &executor{history: h, replica: r}
	r.Engine = engine.New(engine.Config{Store: r.store, Releases: r.releases, Keys: func() signing.Keys { return h.keys }, Executor: r.executor})
	r.claimReads = map[string]*stateRead{}
	_, err := r.store.SyncClock(h.ctx)
	h.must(err)
}

func (h *history) chance(odds float64) bool { return h.random.Float64() < odds }

// fault reports whether a fault of this name strikes now.
func (h *history) fault(name string, odds float64) bool {
	if time.Since(h.began) >= faultPeriod || !h.chance(odds) {
		return false
	}
	h.Tally[name]++
	h.tracef("fault: %s", name)
	return true
}

// randomDuration is a time from a millisecond to longest.
func (h *history) randomDuration(longest time.Duration) time.Duration {
	return time.Duration(1+h.random.Int64N(max(longest.Milliseconds(), 1))) * time.Millisecond
}

func pick[T any](h *history, choices ...T) T { return choices[h.random.IntN(len(choices))] }

func (h *history) tracef(format string, args ...any) {
	h.Trace = append(h.Trace, fmt.Sprintf("%7.3f ", time.Since(h.began).Seconds())+fmt.Sprintf(format, args...))
}

func (h *history) violatef(format string, args ...any) {
	h.tracef("VIOLATION "+format, args...)
	h.Violations = append(h.Violations, fmt.Sprintf(format, args...))
}

// inspect reads the record from outside the history: no time passes and no fault strikes.
func inspect[T any](h *history, read func(*store.ReadTx) (T, error)) T {
	value, err := store.Get(h.ctx, h.store, read)
	h.must(err)
	return value
}

// storedIntent returns an intent as the database has it, or nil.
func (h *history) storedIntent(id string) *kernel.Intent {
	return inspect(h, func(tx *store.ReadTx) (*kernel.Intent, error) { return tx.PeekIntent(id) })
}

var admin = api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}
