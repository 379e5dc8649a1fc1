package notify

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Status describes one destination, across all replicas. It contains no URL and no secret.
type Status struct {
	Name, Kind string
	// Waiting counts its notifications, and Oldest is the age of the first.
	Waiting int
	Oldest  time.Duration
	// Failing is true if the last attempt failed. LastError remains after a later success.
	Failing     bool
	LastError   string
	DeliveredAt time.Time
	// Unavailable is true if this process lacks the URL or secret, and so leaves the sending to other replicas.
	Unavailable bool
}

// Destinations returns the status of each destination of the active release, sorted by name.
func (n *Service) Destinations(ctx context.Context) (all []Status, err error) {
	s, err := n.loadSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range canon.Keys(s.release.Notify) {
		target, state, backlog := s.release.Notify[name], s.states[name], s.backlogs[name]
		status := Status{
			Name: name, Kind: target.Kind.Name, Waiting: backlog.Count, Unavailable: !target.IsLocal(),
			Failing: state.Failures > 0, LastError: state.LastError, DeliveredAt: state.DeliveredAt,
		}
		if backlog.Count > 0 {
			status.Oldest = max(s.now.Sub(backlog.Oldest), 0)
		}
		all = append(all, status)
	}
	return all, nil
}

// snapshot is the state of the outbox in one transaction, with the release that was active in it.
type snapshot struct {
	release  *release.Release
	now      time.Time
	backlogs map[string]store.Backlog
	states   map[string]*store.Destination
}

func (n *Service) loadSnapshot(ctx context.Context) (s snapshot, err error) {
	err = n.releases.WithActive(ctx, func(r *release.Release) error {
		return n.store.Read(ctx, func(tx *store.ReadTx) (err error) {
			backlogs, err := tx.Backlogs()
			if err != nil {
				return err
			}
			s = snapshot{r, tx.Now(), backlogs, map[string]*store.Destination{}}
			for name := range r.Notify {
				s.states[name], err = tx.Destination(name)
				if err != nil {
					return err
				}
			}
			return active.CheckActive(tx, r)
		})
	})
	return s, err
}
