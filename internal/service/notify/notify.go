// Package notify tells people when an intent needs their approval or is escalated. It delivers each notification in
// the store's outbox to its destination at least once, and retries with backoff. It changes no intent, and keeps all
// its state in the store.
//
// The polling loop is in notify.go, and one delivery attempt is in deliver.go. The store fills the outbox, in the
// transaction that changes the intent. Package connector/hook formats and posts the messages for Slack and webhooks.
package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// MaxAge is how long a notification is retried.
	MaxAge = 24 * time.Hour
	// MaxWaiting is how many notifications may wait for one destination.
	MaxWaiting = 1000
	// errorRetryDelay keeps the loop from spinning while the store is failing.
	errorRetryDelay = time.Second
)

// The outcomes of an attempt. They are label values of a metric.
const (
	outcomeDelivered = "delivered"
	outcomeFailed    = "failed" // will be retried
	outcomeAbandoned = "abandoned"
)

// Service sends notifications. Replicas share the outbox, and use leases so that only one sends to a destination at a
// time.
type Service struct {
	store      *store.Store
	releases   *active.Releases
	log        *slog.Logger
	consoleURL func() string
	count      func(destination, outcome string, notifications int)

	wake        chan struct{}
	stopPolling context.CancelFunc
	cancelSends context.CancelFunc
	tasks       sync.WaitGroup
	inFlight    sync.Map // the names of the destinations that this process is sending to
}

// New returns a Service, and makes the store add notifications to its outbox. None is sent before [Service.Start].
// consoleURL returns the base of the links. count is called for each attempt, and for abandoned notifications, with
// the outcome "delivered", "failed" or "abandoned".
func New(db *store.Store, releases *active.Releases, log *slog.Logger, consoleURL func() string,
	count func(destination, outcome string, notifications int),
) *Service {
	n := &Service{
		store: db, releases: releases, log: log, consoleURL: consoleURL, count: count,
		wake: make(chan struct{}, 1), stopPolling: func() {}, cancelSends: func() {},
	}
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

// Start sends notifications in the background until [Service.Stop].
func (n *Service) Start() {
	sendCtx, cancelSends := context.WithCancel(context.Background())
	pollCtx, stopPolling := context.WithCancel(sendCtx)
	n.cancelSends, n.stopPolling = cancelSends, stopPolling
	n.tasks.Go(func() { n.loop(pollCtx, sendCtx) })
}

// Stop starts no more sends, and waits for those in flight. When ctx ends it cancels them, and they stay in the
// outbox.
func (n *Service) Stop(ctx context.Context) {
	n.stopPolling()
	defer context.AfterFunc(ctx, n.cancelSends)()
	n.tasks.Wait()
	n.cancelSends()
}

// Wake makes the service check the outbox again. Call it when the active release has changed.
func (n *Service) Wake() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// loop runs until pollCtx ends. Sends use sendCtx, so that they can finish afterwards. It sets no timer while the
// outbox is empty.
func (n *Service) loop(pollCtx, sendCtx context.Context) {
	signal, stop := n.store.Watch(store.OutboxTopic)
	defer stop()
	for pollCtx.Err() == nil {
		next, err := n.dispatchDue(pollCtx, sendCtx)
		if err != nil && pollCtx.Err() == nil {
			n.log.Error("cannot read the notification outbox", "error", err)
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
		case <-pollCtx.Done():
		}
	}
}

// dispatchDue starts a send to each free destination that has a notification due. It returns how soon to check again,
// or zero if there is nothing to wait for.
func (n *Service) dispatchDue(pollCtx, sendCtx context.Context) (next time.Duration, err error) {
	s, err := n.loadSnapshot(pollCtx)
	if err != nil {
		return 0, err
	}
	for name, backlog := range s.backlogs {
		target := s.release.Notify[name]
		oldestExpiry := backlog.Oldest.Add(MaxAge)
		if target == nil || backlog.Count > MaxWaiting || !oldestExpiry.After(s.now) {
			if err := n.trimOutbox(pollCtx, s.release, name); err != nil && !errors.Is(err, active.ErrOutdated) {
				return 0, err
			}
			n.Wake()
		}
		wait := oldestExpiry.Sub(s.now)
		if target != nil && target.IsLocal() { // otherwise a replica that has its secrets sends it
			if until := max(backlog.Due.Sub(s.now), s.states[name].FreeAt.Sub(s.now)); until > 0 {
				wait = min(wait, until)
			} else {
				n.startDelivery(pollCtx, sendCtx, target)
			}
		}
		if wait > 0 && (next == 0 || wait < next) {
			next = wait
		}
	}
	return next, nil
}

// startDelivery sends in a goroutine per destination, so that a slow destination does not delay the others.
func (n *Service) startDelivery(pollCtx, sendCtx context.Context, target *release.NotifyTarget) {
	_, busy := n.inFlight.LoadOrStore(target.Name, true)
	if busy {
		return
	}
	n.tasks.Go(func() {
		defer n.Wake()
		defer n.inFlight.Delete(target.Name)
		if err := n.deliver(sendCtx, target); err != nil && pollCtx.Err() == nil {
			n.log.Error("cannot update the notification outbox; will retry", "destination", target.Name, "error", err)
			deadline.Sleep(pollCtx, errorRetryDelay)
		}
	})
}

// trimOutbox abandons a destination's notifications that exceed MaxAge or MaxWaiting, or all of them if the release
// no longer has the destination.
func (n *Service) trimOutbox(ctx context.Context, r *release.Release, name string) error {
	keep, why := MaxWaiting, "they were too old, or too many were waiting"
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
		n.log.Error("abandoned notifications", "destination", name, "why", why, "count", len(intents),
			"intents", intents[:min(len(intents), 10)])
		n.count(name, outcomeAbandoned, len(intents))
	}
	return err
}
