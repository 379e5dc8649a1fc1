package engine

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// idlePollInterval is the longest that the scheduler goes without looking at the store, in case
	// the clock has been changed.
	idlePollInterval = time.Minute
	// sharedPollInterval replaces it when there may be other replicas, which can leave work behind.
	sharedPollInterval = time.Second

	// Never is what [Engine.Step] returns when no intent is waiting for a later time.
	Never time.Duration = math.MaxInt64
)

// Executor runs the jobs that the scheduler starts. A server uses one goroutine per job. Scenarios
// and the simulator supply their own executor, to choose the order and the time.
type Executor interface {
	// Go arranges for one call of job.Run. It must not make that call before it returns.
	Go(job *Job)
	// HasCapacity reports whether a job would start promptly. If not, a new intent is queued
	// instead of passing the gate together with its decision.
	HasCapacity() bool
}

// goroutines is the default executor.
type goroutines struct{ ctx context.Context }

func (goroutines) HasCapacity() bool { return true }

func (g goroutines) Go(job *Job) {
	go job.Run(g.ctx) //nolint:errcheck // Run logs a failure and postpones the intent
}

// Job is the scheduler's work on one intent.
type Job struct {
	// Queue is store.Ready for the gate and the send, and store.Due for a readback or a timer.
	Queue store.Queue

	scheduler *scheduler
	connector string
	// intent and action are empty for a reserved job until its intent has passed the gate.
	intent, action string
	// passed is set if the intent passed the gate with its decision, so only the send remains.
	passed    *attempt
	slot      *sendSlot
	startedAt time.Time
	// wakeWhenDone asks for another step when the job ends, since its intent may still be in a
	// queue. The scheduler's mutex guards it.
	wakeWhenDone bool
}

// scheduler starts the work that the store says is ready or due. It keeps nothing that a restart
// would lose.
type scheduler struct {
	engine    *Engine
	executor  Executor
	semaphore *sendSemaphore
	running   sync.WaitGroup

	// A stop ends accepting first, which cancels every job that has not passed the gate. It ends
	// sending when its time is up, and closes stopped when the last job has returned.
	accepting     context.Context
	stopAccepting context.CancelFunc
	stopSending   context.CancelFunc
	stopped       chan struct{}
	markStopped   func()

	mu    sync.Mutex
	lanes map[laneKey]*lane
}

func newScheduler(e *Engine, executor Executor) *scheduler {
	s := &scheduler{engine: e, executor: executor, stopped: make(chan struct{}), lanes: map[laneKey]*lane{}}
	s.semaphore = newSendSemaphore(s.concurrency)
	s.markStopped = sync.OnceFunc(func() { close(s.stopped) })
	var sending context.Context
	sending, s.stopSending = context.WithCancel(context.Background())
	s.accepting, s.stopAccepting = context.WithCancel(sending)
	if executor == nil {
		s.executor = goroutines{sending}
	}
	return s
}

// loop takes a step whenever the store's alarm rings.
func (s *scheduler) loop() {
	e := s.engine
	pollInterval := idlePollInterval
	if e.store.IsShared() {
		pollInterval = sharedPollInterval
	}
	alarm := e.store.Alarm()
	alarm.Set(0)
	for alarm.Wait(s.accepting) {
		next, err := e.Step(s.accepting)
		if err != nil && s.accepting.Err() == nil {
			e.log.Error("the scheduler cannot start any work", "error", err)
			next = failureBackoff
		}
		alarm.Set(min(next, pollInterval))
	}
}

func (s *scheduler) stop(ctx context.Context) {
	s.mu.Lock()
	s.stopAccepting()
	s.mu.Unlock()
	defer context.AfterFunc(ctx, s.stopSending)()
	s.running.Wait()
	s.stopSending()
	s.markStopped()
}

// Step runs one round of the scheduler: it hands the executor a job for every intent that is ready
// or due and has capacity, earliest first. It returns how long until more may be due, or [Never].
//
// A caller that does not use [Engine.Start] must call Step again after that time, after each job,
// and after each request that changes an intent. Calls must not overlap.
func (e *Engine) Step(ctx context.Context) (next time.Duration, err error) {
	e.syncClock(ctx)
	s := e.scheduler
	stalled := s.stalledActions()
	waiting, now, err := s.loadQueues(ctx, stalled)
	if err != nil {
		return 0, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for key, l := range s.lanes {
		l.backlogged = len(stalled[key]) > 0
	}
	next = Never
	for _, w := range waiting {
		if w.At.After(now) {
			next = min(next, w.At.Sub(now))
		} else {
			s.start(w)
		}
	}
	// An action may stall, and only then does a step look at what waits behind it.
	for key, l := range s.lanes {
		if l.backlogged || len(l.jobs) > s.concurrency(key.connector) {
			next = min(next, stalledAfter)
		}
	}
	return next, nil
}

// syncClock stores any jump of the database's clock, for other replicas and for the next start.
func (e *Engine) syncClock(ctx context.Context) {
	steps, err := e.store.SyncClock(ctx)
	switch {
	case err != nil && ctx.Err() == nil:
		e.log.Error("the database's clock could not be checked for steps", "error", err)
	case max(steps.Forward, steps.Back) >= time.Second:
		e.log.Warn("the database's clock has stepped, or this machine has slept; the waits of open intents are corrected",
			"forward", steps.Forward, "back", steps.Back)
	}
}

// queuedIntent is an intent in one of the store's queues.
type queuedIntent struct {
	store.QueueEntry
	lane laneKey
}

// loadQueues returns the first intents of every queue, earliest first, and the database's time. It
// leaves out the stalled actions, and the sends that workers make.
func (s *scheduler) loadQueues(ctx context.Context, stalled map[laneKey][]string) (waiting []queuedIntent, now time.Time, err error) {
	e := s.engine
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) error {
		return e.store.Read(ctx, func(tx *store.ReadTx) error {
			waiting = nil
			now = tx.Now()
			for _, queue := range []store.Queue{store.Ready, store.Due} {
				names, err := tx.QueuedConnectors(queue)
				if err != nil {
					return err
				}
				for _, name := range names {
					if c := snapshot.Connectors()[name]; queue == store.Ready && c != nil && c.Leased {
						continue
					}
					key := laneKey{queue, name}
					entries, err := tx.QueueEntries(queue, name, s.lookAhead(key), stalled[key]...)
					if err != nil {
						return err
					}
					for _, entry := range entries {
						waiting = append(waiting, queuedIntent{entry, key})
					}
				}
			}
			return snapshot.CheckCurrent(tx)
		})
	})
	slices.SortStableFunc(waiting, func(a, b queuedIntent) int { return a.At.Compare(b.At) })
	return waiting, now, err
}

// start starts the job of an intent whose time has come, if it can. The caller must hold s.mu.
func (s *scheduler) start(w queuedIntent) {
	l := s.lane(w.lane)
	sends := s.lane(laneKey{store.Ready, w.lane.connector})
	switch {
	case s.accepting.Err() != nil:
	case l.byIntent[w.ID] != nil:
		l.byIntent[w.ID].wakeWhenDone = true
	case w.State == api.Sending && sends.byIntent[w.ID] != nil:
		// The send's outcome may be waiting for the database, so this process must not time it out.
		sends.byIntent[w.ID].wakeWhenDone = true
	case !l.hasCapacity(w.Action, s.concurrency(w.lane.connector)):
		l.backlogged = true
	default:
		job := s.addJob(w.lane, w.ID, w.Action)
		job.wakeWhenDone = true
		s.executor.Go(job)
	}
}

// addJob adds a new job to its lane. The caller must hold s.mu.
func (s *scheduler) addJob(key laneKey, intent, action string) *Job {
	job := &Job{
		Queue: key.queue, scheduler: s, connector: key.connector, intent: intent, action: action,
		slot: s.semaphore.newSlot(key.connector), startedAt: time.Now(),
	}
	s.lane(key).add(job)
	s.running.Add(1)
	return job
}

// removeJob frees all that a job holds.
func (s *scheduler) removeJob(job *Job) {
	job.slot.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lane(laneKey{job.Queue, job.connector})
	// Work that was skipped for lack of capacity, or because this job had its intent, can start now.
	if l.backlogged || job.wakeWhenDone {
		s.engine.store.Alarm().Set(0)
	}
	l.remove(job)
	s.running.Done()
}

// reserve returns a job that holds a send slot and a token of the connector's rate, for an intent
// that is about to be decided. It returns nil if the send could not start at once, or would overtake
// a queued one. The caller must pass a job that it gets to sendReserved.
func (s *scheduler) reserve(ctx context.Context, c *release.Connector) *Job {
	if c.Leased || !s.executor.HasCapacity() || s.engine.rateLimitWait(ctx, c) > 0 {
		return nil
	}
	key := laneKey{store.Ready, c.Name}
	var job *Job
	s.mu.Lock()
	if l := s.lane(key); s.accepting.Err() == nil && !l.backlogged && len(l.jobs) < s.concurrency(c.Name) {
		job = s.addJob(key, "", "")
	}
	s.mu.Unlock()
	if job == nil {
		return nil
	}
	reserved := job.slot.tryAcquire() && s.engine.throttle(c).limiter.Allow()
	if !reserved {
		s.removeJob(job)
		return nil
	}
	return job
}

// sendReserved starts a reserved job. If passed is nil, it gives up the reservation instead.
func (s *scheduler) sendReserved(job *Job, passed *attempt) {
	if passed == nil {
		s.removeJob(job)
		return
	}
	s.mu.Lock()
	l := s.lane(laneKey{job.Queue, job.connector})
	l.remove(job)
	job.passed = passed
	job.intent = passed.written.ID
	job.action = passed.written.Terms.Action
	l.add(job)
	s.mu.Unlock()
	s.executor.Go(job)
}

// Run does the job. Cancelling ctx interrupts even a send in flight. If the job fails, Run has
// already logged the error that it returns, and has arranged for a retry.
func (job *Job) Run(ctx context.Context) error {
	s := job.scheduler
	defer s.removeJob(job)
	untilStop, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.accepting, cancel)()
	if s.accepting.Err() != nil {
		cancel()
	}

	err := recoverPanic(func() error { return job.work(untilStop, ctx) })
	job.slot.release()
	if err == nil || untilStop.Err() != nil || errors.Is(err, ErrIntentLost) {
		return err
	}
	if postponeErr := s.engine.postpone(untilStop, job.Queue, job.intent, err); postponeErr != nil {
		// The database itself is failing, so no other intent would do better.
		deadline.Sleep(untilStop, failureBackoff)
	}
	return err
}

// work takes the intent through its next step. A stop ends that at once, unless the intent has
// passed the gate: the send has its own context.
func (job *Job) work(ctx, sendCtx context.Context) error {
	e := job.scheduler.engine
	if job.Queue == store.Due {
		return e.handleDue(ctx, job.intent)
	}
	passed := job.passed
	if passed == nil {
		var err error
		passed, err = e.gate(ctx, job.intent, kernel.LocalSender, job.slot, gateRead{})
		if passed == nil {
			return err
		}
	}
	return e.send(sendCtx, passed, job.slot)
}
