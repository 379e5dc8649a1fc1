package rollout

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// command is one person's change to the rollout.
type command struct {
	by         api.Person
	permission kernel.Permission
	note       string
	// check runs before anything is loaded, and again with the change. It names the release that is to govern, if any.
	check func(snapshot) (id string, err error)
	// checkLoaded may refuse that release, once it is loaded with this server's values. It may be nil.
	checkLoaded func(*release.Release) error
	apply       func(c *active.Change, id string, r *release.Release) error
}

func (d *Service) runCommand(ctx context.Context, asked command) (after api.Rollout, err error) {
	if err := d.authorizeCommand(ctx, asked.by, asked.permission); err != nil {
		return after, err
	}
	check := func(tx *store.ReadTx) (string, error) {
		s, err := loadSnapshot(tx)
		if err != nil {
			return "", err
		}
		return asked.check(s)
	}
	var r *release.Release
	id, err := store.Get(ctx, d.store, check)
	if err == nil && id != "" {
		r, err = d.releases.Load(ctx, id, true)
	}
	if r != nil && asked.checkLoaded != nil {
		err = asked.checkLoaded(r)
	}
	if err == nil {
		err = d.releases.Update(ctx, id, r, func(tx *store.WriteTx, c *active.Change) error {
			if still, err := check(tx.ReadTx); err != nil || still != id {
				return cmp.Or(err, errConcurrentChange)
			}
			c.By, c.Note = asked.by.ID, asked.note
			err := asked.apply(c, id, r)
			after = c.Rollout
			return err
		})
	}
	if err == nil {
		d.onChange(ctx)
		return after, nil
	}
	if r != nil {
		r.Close()
	}
	if errors.As(err, new(active.LoadError)) {
		err = kernel.Conflictf("%v", err)
	}
	return after, d.store.RecordRefusal(ctx, asked.by.ID, asked.by.ID, string(asked.permission), err)
}

var errConcurrentChange = kernel.Conflictf("someone else has just changed what governs; look again")

// checkCanActivate checks that a release may govern.
func (s snapshot) checkCanActivate(id, by string, back bool) error {
	m, err := s.tx.Manifest(id)
	if err != nil {
		return err
	}
	if m == nil {
		return active.NotFound(id)
	} else if id == s.Active {
		return unmetRequirementsError(id, when(m.Requires.Closed, []string{pushDisabledMessage(id)}))
	}
	approvers, err := s.validApprovers(m)
	if err != nil {
		return err
	}
	return unmetRequirementsError(id, s.unmetRequirements(m, approvers, by, back))
}

// Activate has a release govern all, on every replica. From then on, no server's file replaces it.
func (d *Service) Activate(ctx context.Context, p api.Person, id string, note api.ReleaseNote) (api.Rollout, error) {
	return d.runCommand(ctx, command{
		by: p, permission: kernel.PermActivateRelease, note: note.Note, apply: (*active.Change).Activate,
		check: func(s snapshot) (string, error) { return id, s.checkCanActivate(id, p.ID, false) },
	})
}

// RollBack undoes the last change to what governs: a share, or else an activation. It goes back one step
// and no further, so it neither leads one person to a release of long ago, nor undoes itself when it is repeated.
func (d *Service) RollBack(ctx context.Context, p api.Person, note api.ReleaseNote) (api.Rollout, error) {
	return d.runCommand(ctx, command{
		by: p, permission: kernel.PermRollBack, note: note.Note,
		check: func(s snapshot) (string, error) {
			if s.Trial.Share > 0 {
				return "", nil
			} else if s.Previous == "" {
				return "", kernel.Conflictf("there is nothing to roll back to, since %s is the first release or a rollback itself; activate another by its id", s.Active)
			}
			return s.Previous, s.checkCanActivate(s.Previous, p.ID, true)
		},
		apply: func(c *active.Change, id string, r *release.Release) error {
			c.Rollback = true
			if r == nil {
				return c.EndTrial()
			}
			return c.Activate(id, r)
		},
	})
}

// StartTrial has a release shadow the active one, for which it stays inert and need meet no requirement, or govern a share.
func (d *Service) StartTrial(ctx context.Context, p api.Person, id string, t api.NewTrial) (api.Rollout, error) {
	var beside string // the release that it has been held against
	return d.runCommand(ctx, command{
		by: p, permission: kernel.PermStartTrial, note: t.Note,
		check: func(s snapshot) (string, error) {
			m, err := s.tx.Manifest(id)
			if err != nil {
				return "", err
			}
			activeDigest, err := s.tx.ActiveRelease()
			if err != nil {
				return "", err
			}
			beside = cmp.Or(beside, s.Active)
			switch {
			case m == nil:
				return "", active.NotFound(id)
			case beside != s.Active:
				return "", errConcurrentChange
			case m.Release == activeDigest:
				return "", kernel.Conflictf("%s means the same as the active release, so there is nothing to try", id)
			case s.Trial.Share > 0 && s.Trial.Release != id:
				return "", kernel.Conflictf("%s governs a share; end that trial first", s.Trial.Release)
			case t.Share == 0:
				return "", nil
			}
			return id, s.checkCanActivate(id, p.ID, false)
		},
		checkLoaded: func(r *release.Release) error {
			active, err := d.releases.LoadOffline(ctx, beside)
			if err != nil {
				return err
			} else if why := release.CanaryConflicts(active, r); why != nil {
				return kernel.Conflictf("%s cannot govern beside the active release: %s; shadow it, or activate it", id, strings.Join(why, "; "))
			}
			return nil
		},
		apply: func(c *active.Change, _ string, r *release.Release) error { return c.StartTrial(id, t.Share, r) },
	})
}

// EndTrial leaves the active release alone again.
func (d *Service) EndTrial(ctx context.Context, p api.Person, note api.ReleaseNote) (api.Rollout, error) {
	return d.runCommand(ctx, command{
		by: p, permission: kernel.PermEndTrial, note: note.Note,
		check: func(snapshot) (string, error) { return "", nil },
		apply: func(c *active.Change, _ string, _ *release.Release) error { return c.EndTrial() },
	})
}
