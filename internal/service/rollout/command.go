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

// command describes one change to the rollout.
type command struct {
	by         api.Person
	permission kernel.Permission
	note       string
	// check validates the command, and returns the id of the release that it would make govern, if any. It runs
	// before anything is loaded, and again in the transaction that applies the change.
	check func(snapshot) (id string, err error)
	// checkLoaded, if set, validates that release after it has been loaded with this server's environment.
	checkLoaded func(*release.Release) error
	apply       func(c *active.Change, id string, r *release.Release) error
}

// runCommand authorizes and applies a command, and records a refusal.
func (s *Service) runCommand(ctx context.Context, cmd command) (api.Rollout, error) {
	if err := s.authorizeCommand(ctx, cmd.by, cmd.permission); err != nil {
		return api.Rollout{}, err
	}
	after, err := s.applyCommand(ctx, cmd)
	if errors.As(err, new(active.LoadError)) {
		err = kernel.Conflictf("%v", err)
	}
	if err != nil {
		return api.Rollout{}, s.config.Store.RecordRefusal(ctx, cmd.by.ID, cmd.by.ID, string(cmd.permission), err)
	}
	s.config.OnChange(ctx)
	return after, nil
}

func (s *Service) applyCommand(ctx context.Context, cmd command) (after api.Rollout, err error) {
	check := func(tx *store.ReadTx) (string, error) {
		snap, err := loadSnapshot(tx)
		if err != nil {
			return "", err
		}
		return cmd.check(snap)
	}
	id, err := store.Get(ctx, s.config.Store, check)
	if err != nil {
		return after, err
	}
	var r *release.Release
	if id != "" {
		r, err = s.config.Releases.Load(ctx, id, true)
		if err != nil {
			return after, err
		}
		defer func() {
			if err != nil {
				r.Close()
			}
		}()
		if cmd.checkLoaded != nil {
			if err := cmd.checkLoaded(r); err != nil {
				return after, err
			}
		}
	}
	err = s.config.Releases.Update(ctx, id, r, func(tx *store.WriteTx, c *active.Change) error {
		currentID, err := check(tx.ReadTx)
		if err != nil {
			return err
		}
		if currentID != id {
			return errConcurrentChange
		}
		c.By, c.Note = cmd.by.ID, cmd.note
		err = cmd.apply(c, id, r)
		after = c.Rollout
		return err
	})
	return after, err
}

var errConcurrentChange = kernel.Conflictf("someone else has just changed the active release or its trial; check it and try again")

// checkCanActivate checks that a release meets the requirements to govern, if the person by asks for that.
func (snap snapshot) checkCanActivate(id, by string, isRollback bool) error {
	m, err := snap.tx.Manifest(id)
	if err != nil {
		return err
	}
	if m == nil {
		return active.NotFound(id)
	}
	if id == snap.Active {
		if m.Requires.Closed {
			return unmetRequirementsError(id, []string{pushDisabledMessage(id)})
		}
		return nil
	}
	approvers, err := snap.validApprovers(m)
	if err != nil {
		return err
	}
	return unmetRequirementsError(id, snap.unmetRequirements(m, approvers, by, isRollback))
}

// Activate makes a release the active one on every replica. From then on, no server's --config file replaces it.
func (s *Service) Activate(ctx context.Context, p api.Person, id string, note api.ReleaseNote) (api.Rollout, error) {
	return s.runCommand(ctx, command{
		by: p, permission: kernel.PermActivateRelease, note: note.Note, apply: (*active.Change).Activate,
		check: func(snap snapshot) (string, error) { return id, snap.checkCanActivate(id, p.ID, false) },
	})
}

// RollBack ends the canary if there is one, and otherwise activates the previous release. It goes back only one step.
// So one person cannot reach a much older release, and a repeated rollback does not undo the first.
func (s *Service) RollBack(ctx context.Context, p api.Person, note api.ReleaseNote) (api.Rollout, error) {
	return s.runCommand(ctx, command{
		by: p, permission: kernel.PermRollBack, note: note.Note,
		check: func(snap snapshot) (string, error) {
			if snap.Trial.Share > 0 {
				return "", nil
			}
			if snap.Previous == "" {
				return "", kernel.Conflictf("there is nothing to roll back to, since %s is the first release or was itself activated by a rollback; "+
					"activate another by its id", snap.Active)
			}
			return snap.Previous, snap.checkCanActivate(snap.Previous, p.ID, true)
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

// StartTrial starts a canary that governs a share of requestors or, if the share is zero, a shadow trial. A shadow
// release is loaded offline and decides nothing, so it need not meet any requirement.
func (s *Service) StartTrial(ctx context.Context, p api.Person, id string, t api.NewTrial) (api.Rollout, error) {
	var baseline string // the active release at the first check, which checkLoaded compares it with
	return s.runCommand(ctx, command{
		by: p, permission: kernel.PermStartTrial, note: t.Note,
		check: func(snap snapshot) (string, error) {
			m, err := snap.tx.Manifest(id)
			if err != nil {
				return "", err
			}
			activeDigest, err := snap.tx.ActiveRelease()
			if err != nil {
				return "", err
			}
			baseline = cmp.Or(baseline, snap.Active)
			switch {
			case m == nil:
				return "", active.NotFound(id)
			case baseline != snap.Active:
				return "", errConcurrentChange
			case m.Release == activeDigest:
				return "", kernel.Conflictf("%s is equivalent to the active release, so there is nothing to try", id)
			case snap.Trial.Share > 0 && snap.Trial.Release != id:
				return "", kernel.Conflictf("%s is running as a canary; end that trial first", snap.Trial.Release)
			case t.Share == 0:
				return "", nil
			}
			return id, snap.checkCanActivate(id, p.ID, false)
		},
		checkLoaded: func(r *release.Release) error {
			current, err := s.config.Releases.LoadOffline(ctx, baseline)
			if err != nil {
				return err
			}
			if why := release.CanaryConflicts(current, r); why != nil {
				return kernel.Conflictf("%s cannot run as a canary beside the active release: %s; shadow it, or activate it",
					id, strings.Join(why, "; "))
			}
			return nil
		},
		apply: func(c *active.Change, _ string, r *release.Release) error { return c.StartTrial(id, t.Share, r) },
	})
}

// EndTrial ends the shadow or canary trial.
func (s *Service) EndTrial(ctx context.Context, p api.Person, note api.ReleaseNote) (api.Rollout, error) {
	return s.runCommand(ctx, command{
		by: p, permission: kernel.PermEndTrial, note: note.Note,
		check: func(snapshot) (string, error) { return "", nil },
		apply: func(c *active.Change, _ string, _ *release.Release) error { return c.EndTrial() },
	})
}
