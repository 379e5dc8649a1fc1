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
	// writeInterval is how often the counts are written.
	writeInterval = time.Second
	// flushTimeout bounds a wait for them.
	flushTimeout = 5 * time.Second
)

// Comparer compares one proposal at a time. A nil one does nothing.
type Comparer struct {
	*active.Releases
	waiting chan *Proposal
	flushes chan chan struct{}
	skipped atomic.Int64
	cancel  context.CancelFunc
	ended   chan struct{}

	// The rest is its one goroutine's.
	trial    api.Trial
	releases map[string]*release.Release
	findings map[string]store.Finding
}

// Start goes on until [Comparer.Stop].
func Start(d *active.Releases) *Comparer {
	s := &Comparer{Releases: d, waiting: make(chan *Proposal, MaxWaiting), flushes: make(chan chan struct{}), ended: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	go s.run(ctx)
	return s
}

// Stop writes what has been found.
func (s *Comparer) Stop() {
	if s != nil {
		s.Flush(context.Background())
		s.cancel()
		<-s.ended
	}
}

// Flush returns once the proposals that this process has decided so far are counted in the store, or that has taken too long.
func (s *Comparer) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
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

func (s *Comparer) run(ctx context.Context) {
	defer close(s.ended)
	var due <-chan time.Time
	for {
		select {
		case p := <-s.waiting:
			s.process(ctx, p)
			if due == nil {
				due = time.After(writeInterval)
			}
		case <-due:
			due = nil
			s.write(ctx)
		case done := <-s.flushes:
			for range len(s.waiting) {
				s.process(ctx, <-s.waiting)
			}
			s.write(ctx)
			close(done)
		case <-ctx.Done():
			return
		}
	}
}

func sameTrial(a, b api.Trial) bool { return a.Release == b.Release && a.Since.Equal(b.Since) }

func (s *Comparer) process(ctx context.Context, p *Proposal) {
	if trial := p.snapshot.Rollout.Trial; !sameTrial(trial, s.trial) {
		s.write(ctx)
		s.trial, s.releases, s.findings = trial, map[string]*release.Release{}, map[string]store.Finding{}
	}
	f, err := s.compareRecovering(ctx, p)
	if err != nil {
		s.Log.Warn("a proposal could not be compared under the release on trial", "error", err)
		s.skipped.Add(1)
		return
	}
	s.count(f, 1)
	if p.inCanary() {
		s.count(store.Finding{Governed: true}, 1)
	}
}

func (s *Comparer) compareRecovering(ctx context.Context, p *Proposal) (f store.Finding, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return s.compare(ctx, p)
}

func (s *Comparer) count(f store.Finding, n int64) {
	kind := f.Kind()
	f.Count = s.findings[kind].Count + n
	s.findings[kind] = f
}

// write drops what was found in a trial that has ended, and what cannot be written: to try again could count it twice.
func (s *Comparer) write(ctx context.Context) {
	if s.findings == nil {
		return
	} else if n := s.skipped.Swap(0); n > 0 {
		s.count(store.Finding{Skipped: true}, n)
	}
	found, trial := s.findings, s.trial
	s.findings = map[string]store.Finding{}
	if len(found) == 0 {
		return
	}
	if err := s.Store.Write(ctx, func(tx *store.WriteTx) error {
		rollout, err := tx.Rollout()
		if err != nil {
			return err
		}
		if sameTrial(rollout.Trial, trial) {
			tx.AddFindings(found)
		}
		return nil
	}); err != nil && ctx.Err() == nil {
		s.Log.Warn("some findings of the trial are lost", "error", err)
	}
}
