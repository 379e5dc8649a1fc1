package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// idlePollInterval is how long it goes without looking, in case the clock has been set.
	idlePollInterval = time.Minute
	// sharedPollInterval is that among replicas, where another may have left work behind.
	sharedPollInterval = time.Second
)

// Scheduler runs the background work of one process.
type Scheduler struct {
	*active.Releases

	ctx        context.Context
	cancel     context.CancelFunc
	taking     context.Context // ends when nothing more may start
	stopTaking context.CancelFunc
	tasks      sync.WaitGroup
	sends      *sendSemaphore

	mu    sync.Mutex
	lanes map[laneKey]*lane
}

// Start picks up every open intent, and goes on until [Scheduler.Stop].
func Start(d *active.Releases) *Scheduler {
	s := newScheduler(d)
	s.tasks.Go(s.loop)
	return s
}

func newScheduler(d *active.Releases) *Scheduler {
	s := &Scheduler{Releases: d, lanes: map[laneKey]*lane{}}
	s.sends = newSendSemaphore(s.concurrency)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.taking, s.stopTaking = context.WithCancel(s.ctx)
	return s
}

// Stop starts nothing more, and waits for the sends under way until ctx ends.
// One that it then cuts short is recorded as in doubt.
func (s *Scheduler) Stop(ctx context.Context) {
	s.mu.Lock()
	s.stopTaking()
	s.mu.Unlock()
	defer context.AfterFunc(ctx, s.cancel)()
	s.tasks.Wait()
	s.cancel()
}

// Reserve holds a slot for one send through a connector, if one is free now, nobody queues for it
// and its target is not rate limited.
// The caller must call send, with nil if nothing passed the gate.
func (s *Scheduler) Reserve(c *release.Connector) (send func(*Pass), free bool) {
	t := &job{laneKey: laneKey{store.Ready, c.Name}, began: time.Now()}
	if c.Leased || s.RateLimitWait(s.taking, c) > 0 || !s.enterReserved(t) {
		return nil, false
	}
	slot := &sendSlot{of: s.sends, connector: c.Name}
	send = func(pass *Pass) {
		if pass == nil {
			slot.Release()
			s.leave(t)
			return
		}
		s.assign(t, pass.Intent.Intent)
		go s.run(t, slot, func() error { return s.send(*pass, slot) })
	}
	if !slot.tryAcquire() || !s.AllowRate(c) {
		send(nil)
		return nil, false
	}
	return send, true
}

func (s *Scheduler) concurrency(connector string) int {
	if c := s.Snapshot().Connectors()[connector]; c != nil {
		return c.Limits.Concurrency
	}
	return release.DefaultConcurrency
}

// lane needs the mutex.
func (s *Scheduler) lane(key laneKey) *lane {
	if s.lanes[key] == nil {
		s.lanes[key] = newLane()
	}
	return s.lanes[key]
}

func (s *Scheduler) enterReserved(t *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lane(t.laneKey)
	if s.taking.Err() != nil || l.backlogged || len(l.tasks) >= s.concurrency(t.connector) {
		return false
	}
	l.add(t)
	s.tasks.Add(1)
	return true
}

// assign says which intent a reserved job is for.
func (s *Scheduler) assign(t *job, i *kernel.Intent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lane(t.laneKey)
	l.remove(t)
	t.intent, t.action = i.ID, i.Terms.Action
	l.add(t)
}

func (s *Scheduler) leave(t *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lane(t.laneKey)
	// Whatever was passed over for want of room, or of this intent, can go now.
	if l.backlogged || t.wakes {
		s.Store.Alarm().Set(0)
	}
	l.remove(t)
	s.tasks.Done()
}

func (s *Scheduler) run(t *job, slot *sendSlot, work func() error) {
	defer s.leave(t)
	err := active.Guard(work)
	slot.Release()
	if err == nil || s.taking.Err() != nil || errors.Is(err, active.ErrIntentLost) {
		return
	}
	err = s.Postpone(s.taking, t.queue, t.intent, err)
	if err != nil { // the database itself is failing, so no other intent would do better
		select {
		case <-time.After(active.FailurePause):
		case <-s.taking.Done():
		}
	}
}

// runJob does one job. A stop ends it at once, unless it has passed the gate.
func (s *Scheduler) runJob(t *job, slot *sendSlot) error {
	if t.queue == store.Due {
		return Reconciler{Releases: s.Releases}.HandleDue(s.taking, t.intent)
	}
	pass, err := Dispatcher{Releases: s.Releases}.GateInSlot(s.taking, t.intent, slot)
	if pass == nil {
		return err
	}
	return s.send(*pass, slot)
}

func (s *Scheduler) send(pass Pass, slot *sendSlot) error {
	pass.Slot = slot
	return Dispatcher{Releases: s.Releases}.Send(s.ctx, pass)
}

func (s *Scheduler) loop() {
	alarm := s.Store.Alarm()
	for alarm.Set(0); alarm.Wait(s.taking); {
		s.syncClock()
		next, err := s.round()
		if err != nil && s.taking.Err() == nil {
			s.Log.Error("no work can be started", "error", err)
			next = active.FailurePause
		}
		alarm.Set(next)
	}
}

// syncClock shares the steps of the database's clock with other replicas, and with the next start.
func (s *Scheduler) syncClock() {
	steps, err := s.Store.SyncClock(s.taking)
	switch {
	case err != nil && s.taking.Err() == nil:
		s.Log.Error("the database's clock could not be checked for steps", "error", err)
	case max(steps.Forward, steps.Back) >= time.Second:
		s.Log.Warn("the database's clock has stepped, or this machine has slept; the waits of open intents are corrected", "forward", steps.Forward, "back", steps.Back)
	}
}

// round starts all that can start now, and says how soon more can.
func (s *Scheduler) round() (next time.Duration, err error) {
	var now time.Time
	waiting, stalled := map[laneKey][]store.QueueEntry{}, s.stalledActions()
	err = s.WithSnapshot(s.taking, func(g *active.Snapshot) error {
		return s.Store.Read(s.taking, func(tx *store.Tx) error {
			now = tx.Now()
			for _, queue := range []store.Queue{store.Due, store.Ready} {
				for _, name := range tx.QueuedConnectors(queue) {
					if key, c := (laneKey{queue, name}), g.Connectors()[name]; queue == store.Due || c == nil || !c.Leased {
						waiting[key] = tx.QueueEntries(queue, name, s.lookAhead(key), stalled[key]...)
					}
				}
			}
			return g.CheckCurrent(tx)
		})
	})
	if err != nil {
		return 0, err
	}
	next = idlePollInterval
	if s.Store.IsShared() {
		next = sharedPollInterval
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, l := range s.lanes {
		l.backlogged = len(stalled[key]) > 0
	}
	for key, pending := range waiting {
		for _, p := range pending {
			if p.At.After(now) {
				next = min(next, p.At.Sub(now))
				break
			}
			s.start(key, p)
		}
		// An action may stall, and what waits behind it shows only then.
		if l := s.lane(key); l.backlogged || len(l.tasks) > s.concurrency(key.connector) {
			next = min(next, stalledAfter)
		}
	}
	return next, nil
}

func (s *Scheduler) stalledActions() map[laneKey][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	stalled := map[laneKey][]string{}
	for key, l := range s.lanes {
		stalled[key] = l.stalledActions(s.concurrency(key.connector))
	}
	return stalled
}

// lookAhead is enough of a queue to reach one intent that has no job, and to fill the lane.
func (s *Scheduler) lookAhead(key laneKey) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(len(s.lane(key).tasks), s.concurrency(key.connector)) + 1
}

// start begins the job of an intent whose time has come, if it can. It needs the mutex.
func (s *Scheduler) start(key laneKey, p store.QueueEntry) {
	l, sends := s.lane(key), s.lane(laneKey{store.Ready, key.connector})
	switch {
	case s.taking.Err() != nil:
	case l.intents[p.ID] != nil:
		l.intents[p.ID].wakes = true
	case p.State == api.Sending && sends.intents[p.ID] != nil: // its outcome may be waiting for the database, so it must not time out here
		sends.intents[p.ID].wakes = true
	case !l.hasCapacity(p.Action, s.concurrency(key.connector)):
		l.backlogged = true
	default:
		t := &job{laneKey: key, intent: p.ID, action: p.Action, began: time.Now(), wakes: true}
		slot := &sendSlot{of: s.sends, connector: key.connector}
		l.add(t)
		s.tasks.Add(1)
		go s.run(t, slot, func() error { return s.runJob(t, slot) })
	}
}
