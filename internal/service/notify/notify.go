// Package notify tells people that an intent needs one of them. It empties the
// store's outbox into the destinations of the release, at least once for each
// notice. It changes no intent, and keeps nothing that a restart would lose.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// MaxAge is how long a notice is tried.
	MaxAge = 24 * time.Hour
	// MaxWaiting is how many notices may wait for one destination.
	MaxWaiting = 1000
	// errorRetryDelay follows a failure of the machinery, which would otherwise spin.
	errorRetryDelay = time.Second
)

// What came of notices, as [Service.Count] is told.
const (
	Delivered = "delivered"
	Failed    = "failed" // and will be tried again
	Abandoned = "abandoned"
)

// Service sends the notifications of one process.
type Service struct {
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger
	// ConsoleURL is the URL under which people reach the console.
	consoleURL func() string
	// Count is told of each attempt, and of notices that are given up.
	count func(destination, outcome string, notices int)

	wake        chan struct{}
	stopPolling context.CancelFunc
	cancelSends context.CancelFunc
	tasks       sync.WaitGroup
	inFlight    sync.Map // the names of the outlets that this process is sending to
}

// New has the store put notices in its outbox from now on. None is sent before [Service.Start].
func New(db *store.Store, releases *active.Releases, log *slog.Logger, base func() string, count func(destination, outcome string, notices int)) *Service {
	n := &Service{store: db, releases: releases, log: log, consoleURL: base, count: count, wake: make(chan struct{}, 1), stopPolling: func() {}, cancelSends: func() {}}
	db.SetNotificationRouter(n.destinationsFor)
	return n
}

func (n *Service) destinationsFor(i *kernel.Intent) (names []string) {
	r := n.releases.Active()
	if r == nil {
		return nil
	}
	for _, name := range canon.Keys(r.Notify) {
		if r.Notify[name].Wants(i.State, i.Terms.Action, i.Quorums) {
			names = append(names, name)
		}
	}
	return names
}

// Start picks up what waits, and goes on until [Service.Stop].
func (n *Service) Start() {
	sending, cancel := context.WithCancel(context.Background())
	taking, stopTaking := context.WithCancel(sending)
	n.cancelSends, n.stopPolling = cancel, stopTaking
	n.tasks.Go(func() { n.loop(taking, sending) })
}

// Stop starts nothing more, and waits for the sends under way until ctx ends.
// One that it then cuts short stays in the outbox.
func (n *Service) Stop(ctx context.Context) {
	n.stopPolling()
	defer context.AfterFunc(ctx, n.cancelSends)()
	n.tasks.Wait()
	n.cancelSends()
}

// Wake has it look at the outbox again, as it must when the release has changed.
func (n *Service) Wake() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// loop sets no timer while the outbox is empty.
func (n *Service) loop(taking, sending context.Context) {
	signal, stop := n.store.Watch(store.OutboxTopic)
	defer stop()
	for taking.Err() == nil {
		next, err := n.dispatchDue(taking, sending)
		if err != nil && taking.Err() == nil {
			n.log.Error("no notification can be sent", "error", err)
			next = errorRetryDelay
		}
		var due <-chan time.Time
		if next > 0 {
			due = time.After(next)
		}
		select {
		case <-signal:
		case <-n.wake:
		case <-due:
		case <-taking.Done():
		}
	}
}

// dispatchDue starts a send to each outlet that is free and has a notice due. It says how soon
// to look again, or zero if only a signal can bring more to do.
func (n *Service) dispatchDue(taking, sending context.Context) (next time.Duration, err error) {
	s, err := n.loadSnapshot(taking)
	if err != nil {
		return 0, err
	}
	for name, backlog := range s.backlogs {
		outlet, ends := s.release.Notify[name], backlog.Oldest.Add(MaxAge)
		if outlet == nil || backlog.Count > MaxWaiting || !ends.After(s.now) {
			if err := n.trimOutbox(taking, s.release, name); err != nil && !errors.Is(err, active.ErrOutdated) {
				return 0, err
			}
			n.Wake()
		}
		wait := ends.Sub(s.now)
		if outlet != nil && outlet.IsLocal() { // or it is left to a replica that has its secrets
			if until := max(backlog.Due.Sub(s.now), s.outlets[name].FreeAt.Sub(s.now)); until > 0 {
				wait = min(wait, until)
			} else {
				n.startDelivery(taking, sending, outlet)
			}
		}
		if wait > 0 && (next == 0 || wait < next) {
			next = wait
		}
	}
	return next, nil
}

// startDelivery gives each outlet a goroutine of its own, so a slow one holds up no other.
func (n *Service) startDelivery(taking, sending context.Context, outlet *release.NotifyTarget) {
	if _, busy := n.inFlight.LoadOrStore(outlet.Name, true); busy {
		return
	}
	n.tasks.Go(func() {
		defer n.Wake()
		defer n.inFlight.Delete(outlet.Name)
		if err := n.deliver(sending, outlet); err != nil && taking.Err() == nil {
			n.log.Error("work on a notification failed, and will be taken up again", "destination", outlet.Name, "error", err)
			select {
			case <-time.After(errorRetryDelay):
			case <-taking.Done():
			}
		}
	})
}

// trimOutbox gives up what is too old or too much for an outlet, and all if the release no longer has it.
func (n *Service) trimOutbox(ctx context.Context, r *release.Release, name string) error {
	keep, why := MaxWaiting, "they were too old, or too many waited"
	if r.Notify[name] == nil {
		keep, why = 0, "the release no longer has this destination"
	}
	var intents []string
	err := n.store.Write(ctx, func(tx *store.WriteTx) (err error) {
		intents, err = tx.TrimOutbox(name, tx.Now().Add(-MaxAge), keep)
		if err != nil {
			return err
		}
		return active.CheckActive(tx.ReadTx, r)
	})
	if err == nil && intents != nil {
		n.log.Error("notifications are given up", "destination", name, "why", why, "count", len(intents), "intents", intents[:min(len(intents), 10)])
		n.count(name, Abandoned, len(intents))
	}
	return err
}
