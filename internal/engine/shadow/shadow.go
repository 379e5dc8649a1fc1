// Package shadow compares the release on trial with the active release. It decides each live proposal a second
// time, under whichever of the two did not govern it, and counts the differences.
//
// It uses offline releases and the answers that the live decision read, so it calls no target. It writes only its
// counts, and a proposal never waits for it. proposal.go captures a live decision, shadow.go has the background
// goroutine, and compare.go makes the second decision.
package shadow

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// maxWaiting is how many proposals may wait to be compared. Any more are counted as skipped.
	maxWaiting = 256
	// writeInterval is how often the counts are written.
	writeInterval = time.Second
	// flushTimeout limits how long [Comparer.Flush] waits.
	flushTimeout = 5 * time.Second
)

// Comparer compares proposals in the background, one at a time. Watch and Stop do nothing on a nil Comparer.
type Comparer struct {
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger

	waiting chan *Proposal
	flushes chan chan struct{}
	skipped atomic.Int64
	cancel  context.CancelFunc
	ended   chan struct{}

	// Only the background goroutine uses these.
	trial    api.Trial
	offline  map[string]*release.Release // by id
	findings map[string]store.Finding
}

// Start returns a Comparer that runs until [Comparer.Stop].
func Start(db *store.Store, releases *active.Releases, log *slog.Logger) *Comparer {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Comparer{
		store: db, releases: releases, log: log, cancel: cancel,
		waiting: make(chan *Proposal, maxWaiting), flushes: make(chan chan struct{}), ended: make(chan struct{}),
	}
	go s.run(ctx)
	return s
}

// Stop writes the remaining findings, and ends the background goroutine.
func (s *Comparer) Stop() {
	if s != nil {
		s.Flush(context.Background())
		s.cancel()
		<-s.ended
	}
}

// Flush waits until the store's counts include every proposal that this process has decided so far. It gives up
// after flushTimeout.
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
		s.trial = trial
		s.offline = map[string]*release.Release{}
		s.findings = map[string]store.Finding{}
	}
	f, err := s.compareRecovering(ctx, p)
	if err != nil {
		s.log.Warn("a proposal could not be compared under the release on trial", "error", err)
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

// write adds the findings to the store. It drops them if their trial has ended. It also drops them if the write
// fails, because a retry could count them twice.
func (s *Comparer) write(ctx context.Context) {
	if s.findings == nil {
		return
	}
	skipped := s.skipped.Swap(0)
	if skipped > 0 {
		s.count(store.Finding{Skipped: true}, skipped)
	}
	found, trial := s.findings, s.trial
	s.findings = map[string]store.Finding{}
	if len(found) == 0 {
		return
	}
	err := s.store.Write(ctx, func(tx *store.WriteTx) error {
		rollout, err := tx.Rollout()
		if err != nil {
			return err
		}
		if sameTrial(rollout.Trial, trial) {
			tx.AddFindings(found)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		s.log.Warn("some findings of the trial could not be stored", "error", err)
	}
}
