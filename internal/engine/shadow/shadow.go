// Package shadow decides each live proposal a second time, under whichever of the active
// release and the one on trial did not govern it, and counts where they differ. It works on
// inert releases and on what the live decision read, so it calls nothing; it writes only
// its counts; and a proposal never waits for it.
package shadow

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// MaxWaiting is how many proposals may wait to be compared. More are only counted.
	MaxWaiting = 256
	// every is how often the counts are written.
	every = time.Second
	// flushWithin bounds a wait for them.
	flushWithin = 5 * time.Second
)

// Shadow compares one proposal at a time. A nil one does nothing.
type Shadow struct {
	*active.Deployment
	waiting chan *Proposal
	flushes chan chan struct{}
	skipped atomic.Int64
	cancel  context.CancelFunc
	ended   chan struct{}

	// The rest is its one goroutine's.
	trial    api.Trial
	releases map[string]*release.Release
	found    map[string]store.Finding
}

// Start goes on until [Shadow.Stop].
func Start(d *active.Deployment) *Shadow {
	s := &Shadow{Deployment: d, waiting: make(chan *Proposal, MaxWaiting), flushes: make(chan chan struct{}), ended: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	go s.run(ctx)
	return s
}

// Stop writes what has been found.
func (s *Shadow) Stop() {
	if s != nil {
		s.Flush(context.Background())
		s.cancel()
		<-s.ended
	}
}

// Flush returns once the proposals that this process has decided so far are counted in the store, or that has taken too long.
func (s *Shadow) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushWithin)
	defer cancel()
	done := make(chan struct{})
	select {
	case s.flushes <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (s *Shadow) run(ctx context.Context) {
	defer close(s.ended)
	var due <-chan time.Time
	for {
		select {
		case p := <-s.waiting:
			if s.take(ctx, p); due == nil {
				due = time.After(every)
			}
		case <-due:
			due = nil
			s.write(ctx)
		case done := <-s.flushes:
			for range len(s.waiting) {
				s.take(ctx, <-s.waiting)
			}
			s.write(ctx)
			close(done)
		case <-ctx.Done():
			return
		}
	}
}

func sameTrial(a, b api.Trial) bool { return a.Release == b.Release && a.Since.Equal(b.Since) }

func (s *Shadow) take(ctx context.Context, p *Proposal) {
	if trial := p.governing.Rollout.Trial; !sameTrial(trial, s.trial) {
		s.write(ctx)
		s.trial, s.releases, s.found = trial, map[string]*release.Release{}, map[string]store.Finding{}
	}
	f, err := s.guarded(ctx, p)
	if err != nil {
		s.Log.Warn("a proposal could not be compared under the release on trial", "error", err)
		s.skipped.Add(1)
		return
	}
	if s.count(f, 1); p.shared() {
		s.count(store.Finding{Governed: true}, 1)
	}
}

func (s *Shadow) guarded(ctx context.Context, p *Proposal) (f store.Finding, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return s.compare(ctx, p)
}

func (s *Shadow) count(f store.Finding, n int64) {
	kind := f.Kind()
	f.Count = s.found[kind].Count + n
	s.found[kind] = f
}

// write drops what was found in a trial that has ended, and what cannot be written: to try again could count it twice.
func (s *Shadow) write(ctx context.Context) {
	if s.found == nil {
		return
	} else if n := s.skipped.Swap(0); n > 0 {
		s.count(store.Finding{Skipped: true}, n)
	}
	found, trial := s.found, s.trial
	if s.found = map[string]store.Finding{}; len(found) == 0 {
		return
	}
	if err := s.Store.Write(ctx, func(tx *store.Tx) error {
		if sameTrial(tx.Rollout().Trial, trial) {
			tx.Tally(found)
		}
		return nil
	}); err != nil && ctx.Err() == nil {
		s.Log.Warn("some findings of the trial are lost", "error", err)
	}
}
