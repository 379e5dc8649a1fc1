// Package schedule starts the work that the store says is ready or due. It
// keeps nothing that a restart would lose, and does not know what the work is.
package schedule

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/dispatch"
	"github.com/doorsill/doorsill/internal/reconcile"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// MaxSends is how many sends may be under way through one connector.
	MaxSends = 256
	// MaxReadbacks is how many readbacks and ticks may be under way.
	MaxReadbacks = 256
	// pause follows a failure of the machinery, which would otherwise spin.
	pause = time.Second
)

// due is the lane of readbacks and ticks. Each connector has a lane of its name.
const due = ""

// Scheduler runs the background work of one process.
type Scheduler struct {
	*deployment.Deployment

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	wake   chan struct{}

	mu       sync.Mutex
	stopping bool
	running  map[string]int     // by lane
	busy     map[[2]string]bool // by lane and intent
}

// Start picks up every open intent, and goes on until [Scheduler.Stop].
func Start(d *deployment.Deployment) *Scheduler {
	s := &Scheduler{Deployment: d, wake: make(chan struct{}, 1), running: map[string]int{}, busy: map[[2]string]bool{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.tasks.Go(s.loop)
	return s
}

// Stop starts nothing more, and waits for what is under way until ctx ends.
// What it then cuts short is recorded as in doubt.
func (s *Scheduler) Stop(ctx context.Context) {
	s.mu.Lock()
	s.stopping = true
	s.mu.Unlock()
	s.nudge()
	defer context.AfterFunc(ctx, s.cancel)()
	s.tasks.Wait()
	s.cancel()
}

// Reserve holds a place for one send through a connector, if one is free now.
// The caller must call send, with nil if nothing passed the gate.
func (s *Scheduler) Reserve(connector string) (send func(*dispatch.Pass), free bool) {
	if s.Current().Connectors[connector].Leased || !s.enter(connector, "", MaxSends) {
		return nil, false
	}
	return func(pass *dispatch.Pass) {
		if pass == nil {
			s.leave(connector, "")
			return
		}
		go s.run(connector, "", func(ctx context.Context, _ string) error {
			return dispatch.Dispatcher{Deployment: s.Deployment}.Send(ctx, *pass)
		})
	}, true
}

func (s *Scheduler) enter(lane, id string, most int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping || s.running[lane] >= most || s.busy[[2]string{lane, id}] {
		return false
	}
	s.running[lane]++
	s.busy[[2]string{lane, id}] = id != ""
	s.tasks.Add(1)
	return true
}

func (s *Scheduler) leave(lane, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Whatever was passed over for want of this place, or of this intent, can go now.
	if id != "" || s.running[lane] == MaxSends {
		s.nudge()
	}
	s.running[lane]--
	delete(s.busy, [2]string{lane, id})
	s.tasks.Done()
}

func (s *Scheduler) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Scheduler) run(lane, id string, task func(context.Context, string) error) {
	defer s.leave(lane, id)
	if err := guard(func() error { return task(s.ctx, id) }); err != nil && s.ctx.Err() == nil {
		s.Log.Error("work on an intent failed, and will be taken up again", "intent", id, "error", err)
		s.sleep(pause, nil)
	}
}

func guard(task func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return task()
}

func (s *Scheduler) sleep(longest time.Duration, signal <-chan struct{}) {
	wake := s.wake
	if signal == nil {
		wake = nil
	}
	select {
	case <-time.After(longest):
	case <-signal:
	case <-wake:
	case <-s.ctx.Done():
	}
}

func (s *Scheduler) stopped() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stopping
}

func (s *Scheduler) loop() {
	work, stop := s.Store.Watch(store.Work)
	defer stop()
	for !s.stopped() {
		next, err := s.round()
		if err != nil {
			s.Log.Error("the store cannot be read", "error", err)
			s.sleep(pause, nil)
		}
		s.sleep(next, work)
	}
}

// round starts all that can start now, and says how soon more can.
func (s *Scheduler) round() (next time.Duration, err error) {
	var now time.Time
	lanes := map[string][]store.Pending{}
	err = s.Store.View(s.ctx, func(tx *store.Tx) error {
		now = tx.Now()
		lanes[due] = tx.Due(now.Add(store.Horizon), MaxReadbacks+1)
		for _, name := range tx.ReadyConnectors() {
			// A connector that is gone still has its lane, so that the gate can refuse.
			if c := s.Current().Connectors[name]; c == nil || !c.Leased {
				lanes[name] = tx.Ready(name, now.Add(store.Horizon), MaxSends+1)
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	next = store.Horizon
	for lane, waiting := range lanes {
		task, most := dispatch.Dispatcher{Deployment: s.Deployment}.Dispatch, MaxSends
		if lane == due {
			task, most = reconcile.Reconciler{Deployment: s.Deployment}.Attend, MaxReadbacks
		}
		for _, p := range waiting {
			if p.At.After(now) {
				next = min(next, p.At.Sub(now))
			} else if s.enter(lane, p.ID, most) {
				go s.run(lane, p.ID, task)
			}
		}
	}
	return next, nil
}
