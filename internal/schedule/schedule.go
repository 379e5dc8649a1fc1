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
	// idle is how long it goes without looking, in case the clock has been set.
	idle = time.Minute
)

// due is the lane of readbacks and ticks. Each connector has a lane of its name.
const due = ""

// Scheduler runs the background work of one process.
type Scheduler struct {
	*deployment.Deployment

	ctx        context.Context
	cancel     context.CancelFunc
	tasks      sync.WaitGroup
	taking     context.Context // ends when nothing more may start
	stopTaking context.CancelFunc

	mu      sync.Mutex
	running map[string]int     // by lane
	busy    map[[2]string]bool // by lane and intent
}

// Start picks up every open intent, and goes on until [Scheduler.Stop].
func Start(d *deployment.Deployment) *Scheduler {
	s := &Scheduler{Deployment: d, running: map[string]int{}, busy: map[[2]string]bool{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.taking, s.stopTaking = context.WithCancel(s.ctx)
	s.tasks.Go(func() { s.loop(s.taking) })
	return s
}

// Stop starts nothing more, and waits for what is under way until ctx ends.
// What it then cuts short is recorded as in doubt.
func (s *Scheduler) Stop(ctx context.Context) {
	s.mu.Lock()
	s.stopTaking()
	s.mu.Unlock()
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
	if s.taking.Err() != nil || s.running[lane] >= most || s.busy[[2]string{lane, id}] {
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
		s.Store.Alarm().Set(0)
	}
	s.running[lane]--
	delete(s.busy, [2]string{lane, id})
	s.tasks.Done()
}

func (s *Scheduler) run(lane, id string, task func(context.Context, string) error) {
	defer s.leave(lane, id)
	if err := guard(func() error { return task(s.ctx, id) }); err != nil && s.ctx.Err() == nil {
		s.Log.Error("work on an intent failed, and will be taken up again", "intent", id, "error", err)
		select {
		case <-time.After(pause):
		case <-s.taking.Done():
		}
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

func (s *Scheduler) loop(ctx context.Context) {
	alarm := s.Store.Alarm()
	for alarm.Set(0); alarm.Wait(ctx); {
		next, err := s.round()
		if err != nil {
			s.Log.Error("the store cannot be read", "error", err)
			next = pause
		}
		alarm.Set(next)
	}
}

// round starts all that can start now, and says how soon more can.
func (s *Scheduler) round() (next time.Duration, err error) {
	var now time.Time
	lanes := map[string][]store.Pending{}
	err = s.Store.View(s.ctx, func(tx *store.Tx) error {
		now = tx.Now()
		lanes[due] = tx.Due(MaxReadbacks + 1)
		for _, name := range tx.ReadyConnectors() {
			// A connector that is gone still has its lane, so that the gate can refuse.
			if c := s.Current().Connectors[name]; c == nil || !c.Leased {
				lanes[name] = tx.Ready(name, MaxSends+1)
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	next = idle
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
