package active

import (
	"context"
	"errors"

	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// ErrOutdated means that the rollout has changed since a snapshot was taken.
var ErrOutdated = errors.New("another release has been activated")

// CheckCurrent returns [ErrOutdated] if the rollout has changed since the snapshot was taken. A transaction that
// relies on the snapshot must call it and return its error. [Releases.WithSnapshot] then starts over.
func (s *Snapshot) CheckCurrent(tx *store.ReadTx) error {
	version, err := tx.RolloutVersion()
	if err != nil {
		return err
	}
	if version != s.version {
		return ErrOutdated
	}
	return nil
}

// WithSnapshot runs work with the current snapshot. If work returns [ErrOutdated], it runs again with a new one.
func (rs *Releases) WithSnapshot(ctx context.Context, work func(*Snapshot) error) error {
	for {
		if err := work(rs.Snapshot()); !errors.Is(err, ErrOutdated) {
			return err
		}
		if err := rs.Sync(ctx); err != nil {
			return err
		}
	}
}

// CheckActive is [Snapshot.CheckCurrent] for work that depends only on the active release, and not on a canary.
func CheckActive(tx *store.ReadTx, r *release.Release) error {
	digest, err := tx.ActiveRelease()
	if err != nil {
		return err
	}
	if digest != r.Digest {
		return ErrOutdated
	}
	return nil
}

// WithActive is [Releases.WithSnapshot] for work that depends only on the active release. Use it with
// [CheckActive].
func (rs *Releases) WithActive(ctx context.Context, work func(*release.Release) error) error {
	return rs.WithSnapshot(ctx, func(s *Snapshot) error { return work(s.Active) })
}

// Sync updates the snapshot from the store. It fails if this process cannot load a governing release. The caller
// must then fail too, and not continue under the old snapshot.
func (rs *Releases) Sync(ctx context.Context) error { return rs.sync(ctx, false, nil) }

// sync updates the snapshot if the rollout has changed. With reload, it loads the governing releases again in any
// case, because an environment variable or a file that they read may have changed. It uses the releases in loaded,
// which is keyed by id, instead of loading those.
func (rs *Releases) sync(ctx context.Context, reload bool, loaded map[string]*release.Release) error {
	for {
		old, next := rs.Snapshot(), &Snapshot{}
		err := rs.store.Read(ctx, func(tx *store.ReadTx) (err error) {
			next.version, err = tx.RolloutVersion()
			if err == nil && (reload || old == nil || next.version != old.version) {
				next.Rollout, err = tx.Rollout()
			}
			return err
		})
		if err != nil || next.Rollout.Active == "" { // the rollout is unchanged, or has no release yet
			return err
		}

		var opened []*release.Release
		get := func(id string) (*release.Release, error) {
			if r := loaded[id]; r != nil {
				return r, nil
			}
			if r := old.byID(id); r != nil && !reload {
				return r, nil
			}
			r, err := rs.Load(ctx, id, reload)
			if err == nil {
				opened = append(opened, r)
			}
			return r, err
		}
		next.Active, err = get(next.Rollout.Active)
		if err == nil && next.Rollout.Trial.Share > 0 {
			next.Canary, err = get(next.Rollout.Trial.Release)
		}
		if err != nil {
			closeAll(opened)
			return err
		}

		swapped := rs.snapshot.CompareAndSwap(old, next)
		if !swapped { // another goroutine got there first, but perhaps with an older rollout
			closeAll(opened)
			continue
		}
		rs.retire(old.without(next))
		if opened != nil && !reload {
			rs.log.Info("following the release that another replica activated",
				"release", next.Active.Digest, "share", next.Rollout.Trial.Share)
		}
		return nil
	}
}
