package notify

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Status is how one destination stands, on all replicas. It holds no address and no secret.
type Status struct {
	Name, Kind string
	// Waiting counts its notices, and Oldest is the age of the first.
	Waiting int
	Oldest  time.Duration
	// Failing says that its last attempt failed. LastError outlasts that.
	Failing               bool
	LastError             string
	FailedAt, DeliveredAt time.Time
	// Unavailable says that this process lacks its URL or secret, and leaves it to other replicas.
	Unavailable bool
}

// Destinations gives the status of each destination of the release, by name.
func (n *Service) Destinations(ctx context.Context) (all []Status, err error) {
	s, err := n.loadSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range canon.Keys(s.release.Notify) {
		outlet, state, backlog := s.release.Notify[name], s.outlets[name], s.backlogs[name]
		status := Status{
			Name: name, Kind: outlet.Kind.Name, Waiting: backlog.Count, Unavailable: !outlet.IsLocal(),
			Failing: state.Failures > 0, LastError: state.LastError, FailedAt: state.FailedAt, DeliveredAt: state.DeliveredAt,
		}
		if backlog.Count > 0 {
			status.Oldest = max(s.now.Sub(backlog.Oldest), 0)
		}
		all = append(all, status)
	}
	return all, nil
}

// snapshot is the outbox at one instant, with the release that governed then.
type snapshot struct {
	release  *release.Release
	now      time.Time
	backlogs map[string]store.Backlog
	outlets  map[string]*store.Destination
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
				s.outlets[name], err = tx.Destination(name)
				if err != nil {
					return err
				}
			}
			return active.CheckActive(tx, r)
		})
	})
	return s, err
}
