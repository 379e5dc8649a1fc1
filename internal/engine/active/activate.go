package active

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/passkey"
	"github.com/doorsill/doorsill/internal/store"
)

// NewManifest returns the manifest of a release that was pushed, or read from a server's file. The id is a digest
// of everything that a person can review, so a later push cannot change what an id refers to.
func NewManifest(r *release.Release, scenarios *api.Played, by string) *store.Manifest {
	m := &store.Manifest{Manifest: r.Manifest}
	m.Scenarios = scenarios
	m.By = by
	digest := canon.Digest("release-id", []any{m.Release, m.Files, scenarios, by == kernel.InProcess})
	m.ID = "rel_" + strings.TrimPrefix(digest, "sha256:")[:16]
	return m
}

var errPinned = errors.New("the active release was activated by command")

// Activate activates a release that a server has read from its file. It fails if a person has activated a release
// by command, or if the release would change the keys of stored intents without declaring that.
func (rs *Releases) Activate(ctx context.Context, r *release.Release) error {
	m := NewManifest(r, nil, kernel.InProcess)
	return rs.Update(ctx, m.ID, r, func(_ *store.WriteTx, c *Change) error {
		if c.Rollout.Commanded {
			return errPinned
		}
		return c.activateFile(m, r)
	})
}

func (c *Change) activateFile(m *store.Manifest, r *release.Release) error {
	m.At = c.tx.Now()
	c.By = kernel.InProcess
	c.tx.AddManifest(m, r.Source)
	return c.Activate(m.ID, r)
}

// Change is one change to the rollout. It is valid only in the callback of [Releases.Update].
type Change struct {
	Rollout api.Rollout
	// By is the person who makes the change, or [kernel.InProcess] for a server's file.
	By, Note string
	// Rollback makes [Change.Activate] record a rollback.
	Rollback bool

	tx             *store.WriteTx
	removedActions []string
}

// Update commits a change to the rollout, and updates this process's snapshot. If the change makes a release
// govern, the caller passes that release and its id. Update then owns r, unless the change is not committed.
func (rs *Releases) Update(ctx context.Context, id string, r *release.Release, change func(*store.WriteTx, *Change) error) error {
	var c *Change
	s := &Snapshot{}
	err := rs.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		rollout, err := tx.Rollout()
		if err != nil {
			return err
		}
		c = &Change{Rollout: rollout, tx: tx}
		if err := change(tx, c); err != nil {
			return err
		}
		tx.SetRollout(c.Rollout)
		s.Rollout = c.Rollout
		s.version, err = tx.RolloutVersion()
		return err
	})
	if err != nil {
		return err
	}
	if len(c.removedActions) > 0 {
		rs.log.Warn("this release removes actions; if one was renamed, give it `consequence: OLD_NAME`, "+
			"or its earlier changes can be repeated", "actions", c.removedActions)
	}

	// If r is the only governing release, there is nothing to load.
	if r != nil && s.Rollout.Active == id && s.Rollout.Trial.Share == 0 {
		s.Active = r
		old := rs.snapshot.Swap(s)
		rs.retire(old.without(s))
		return nil
	}
	fromFile := c.By == kernel.InProcess
	err = rs.sync(ctx, fromFile, map[string]*release.Release{id: r})
	if r != nil && !rs.Snapshot().contains(r) {
		r.Close()
	}
	// A person's change has been committed, so it succeeded. Later requests report what this process lacks.
	if err != nil && !fromFile {
		rs.log.Error("this server cannot load the releases of the new rollout", "error", err)
		return nil
	}
	return err
}

// Activate makes a release the active one. That ends any trial, unless the release was already active.
func (c *Change) Activate(id string, r *release.Release) error {
	tx, commanded := c.tx, c.By != kernel.InProcess
	schemes, err := tx.IdentitySchemes()
	if err != nil {
		return err
	}
	for _, name := range canon.Keys(r.Actions) {
		if err := rekey(tx, r.Actions[name], schemes[name]); err != nil {
			return err
		}
		delete(schemes, name)
	}
	previous, err := tx.ActiveRelease()
	if err != nil {
		return err
	}
	if previous != r.Digest {
		c.removedActions = canon.Keys(schemes)
	}
	tx.ActivateRelease(r.Digest, r.Source)
	if c.Rollout.Active == id && c.Rollout.Commanded == commanded {
		return nil
	}
	if c.Rollout.Active != id {
		if err := c.EndTrial(); err != nil {
			return err
		}
		c.Rollout = api.Rollout{Active: id, Previous: c.Rollout.Active}
	}
	c.Rollout.By = c.By
	c.Rollout.Since = tx.Now()
	c.Rollout.Commanded = commanded
	data := canon.Object{"previous": previous}
	if c.Rollback {
		c.Rollout.Previous = ""
		data["rollback"] = true
	}
	return c.record(evidence.ReleaseActivated, id, r, data)
}

// StartTrial puts a release on trial. For a shadow trial, share is zero and r is nil. A canary must give intents
// the same keys as the active release does.
func (c *Change) StartTrial(id string, share int, r *release.Release) error {
	if r != nil {
		if err := registerCanaryKeys(c.tx, r); err != nil {
			return err
		}
		c.tx.PutRelease(r.Digest, r.Source)
	}
	if c.Rollout.Trial.Release != id {
		if err := c.EndTrial(); err != nil {
			return err
		}
		c.Rollout.Trial = api.Trial{Release: id, Since: c.tx.Now()}
	}
	c.Rollout.Trial.Share = share
	c.Rollout.Trial.By = c.By
	return c.record(evidence.TrialBegan, id, r, canon.Object{"share": share})
}

// registerCanaryKeys stores the identity schemes of a canary's new actions. It refuses a canary that changes the
// scheme of an existing action, because only an activation rekeys the stored intents.
func registerCanaryKeys(tx *store.WriteTx, r *release.Release) error {
	schemes, err := tx.IdentitySchemes()
	if err != nil {
		return err
	}
	for _, name := range canon.Keys(r.Actions) {
		action := r.Actions[name]
		if action.Effect == contract.Read {
			continue
		}
		if schemes[name] != "" && schemes[name] != action.KeyDigest {
			return kernel.Conflictf("%s had other keys in an earlier release, and a canary cannot rekey stored intents; "+
				"shadow this release, or activate it", name)
		}
		tx.SetIdentityScheme(name, action.KeyDigest)
	}
	return nil
}

// EndTrial ends the trial, if there is one.
func (c *Change) EndTrial() error {
	id := c.Rollout.Trial.Release
	if id == "" {
		return nil
	}
	c.Rollout.Trial = api.Trial{}
	c.tx.ClearFindings()
	return c.record(evidence.TrialEnded, id, nil, canon.Object{})
}

// Record records an event about the release with this id.
func (c *Change) Record(kind evidence.Type, id string, data canon.Object) error {
	return c.record(kind, id, nil, data)
}

// record is [Change.Record], and also records the files and passkeys of the governing release if that is not nil.
func (c *Change) record(kind evidence.Type, id string, governing *release.Release, data canon.Object) error {
	content := canon.Object{}
	data["id"], data["by"] = id, c.By
	if c.Note != "" {
		content["note"] = c.Note
	}
	if governing != nil {
		content["files"] = json.RawMessage(governing.Source)
		if len(governing.Passkeys) > 0 {
			data["passkeys"] = passkey.EncodeAll(governing.Passkeys)
		}
	}
	m, err := c.tx.Manifest(id)
	if err != nil || m == nil {
		return err
	}
	c.tx.Record(kernel.Event{Type: kind, Subject: m.Release, Data: data, Content: content})
	return nil
}

// Unpin lets the next file that a server reads replace the active release, even if a person activated that release
// or the file is older. It reports whether a person had. It checks no permission, since its caller has direct
// access to the database.
func Unpin(ctx context.Context, db *store.Store) (wasPinned bool, err error) {
	err = db.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		rollout, err := tx.Rollout()
		if err != nil {
			return err
		}
		c := &Change{Rollout: rollout, By: kernel.InProcess, tx: tx}
		state, err := tx.ConfigState()
		if err != nil {
			return err
		}
		wasPinned = c.Rollout.Commanded
		if !wasPinned && (!db.IsShared() || c.Rollout.Active == "") {
			return nil
		}
		c.Rollout.Commanded = false
		state.Unpinned = db.IsShared() // only a shared database checks the age of a file
		tx.SetConfigState(state)
		tx.SetRollout(c.Rollout)
		return c.Record(evidence.ReleaseUnpinned, c.Rollout.Active, canon.Object{})
	})
	return wasPinned, err
}

// rekey gives an action's stored intents new keys, if its identity scheme differs from the stored one. If the action
// has become a read, its intents keep the keys that they have.
func rekey(tx *store.WriteTx, action *release.Action, scheme string) error {
	if scheme == action.KeyDigest || action.Effect == contract.Read {
		return nil
	}
	tx.SetIdentityScheme(action.Name, action.KeyDigest)
	if scheme == "" {
		return nil
	}
	return tx.EachIntent(action.Name, func(i *kernel.Intent) error {
		change, err := kernel.Rekey(i, action, tx.Now())
		if change != nil {
			tx.Apply(change)
		}
		return err
	})
}
