package active

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/passkey"
	"github.com/doorsill/doorsill/internal/store"
)

// NewManifest is that of a release which someone has brought. Its id stands for all that can
// be reviewed, so no later push can change what an id means.
func NewManifest(r *release.Release, played *api.Played, by string) *store.Manifest {
	m := &store.Manifest{Manifest: r.Manifest}
	m.Scenarios, m.By = played, by
	m.ID = "rel_" + canon.Digest("release-id", []any{m.Release, m.Files, played, by == kernel.InProcess})[len("sha256:"):][:16]
	return m
}

var errPinned = errors.New("the active release was activated by command")

// Activate makes a release that a server has read the one that governs, unless a person has activated
// one. It refuses one that would give stored intents other keys without saying so.
func (d *Releases) Activate(ctx context.Context, r *release.Release) error {
	m := NewManifest(r, nil, kernel.InProcess)
	return d.Update(ctx, m.ID, r, func(_ *store.WriteTx, c *Change) error {
		if c.Rollout.Commanded {
			return errPinned
		}
		return c.activateFile(m, r)
	})
}

func (c *Change) activateFile(m *store.Manifest, r *release.Release) error {
	m.At, c.By = c.tx.Now(), kernel.InProcess
	c.tx.AddManifest(m, r.Source)
	return c.Activate(m.ID, r)
}

// Change is one change to the rollout, in its transaction.
type Change struct {
	Rollout  api.Rollout
	By, Note string
	// Rollback marks a rollback.
	Rollback bool

	tx             *store.WriteTx
	removedActions []string
}

// Update commits a change, and takes it up in this process. R is the release with that id, if the change has one govern.
// If the change is refused, r is still the caller's.
func (d *Releases) Update(ctx context.Context, id string, r *release.Release, change func(*store.WriteTx, *Change) error) error {
	var c *Change
	g := &Snapshot{}
	err := d.Store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		rollout, err := tx.Rollout()
		if err != nil {
			return err
		}
		c = &Change{Rollout: rollout, tx: tx}
		if err := change(tx, c); err != nil {
			return err
		}
		tx.SetRollout(c.Rollout)
		g.Rollout = c.Rollout
		g.mark, err = tx.RolloutVersion()
		return err
	})
	if err != nil {
		return err
	}
	if len(c.removedActions) > 0 {
		d.Log.Warn("earlier actions are not in this release; if one was renamed, give it `consequence: OLD_NAME`, or what it did can be done again", "actions", c.removedActions)
	}
	g.Active = r
	if r != nil && g.Rollout.Active == id && g.Rollout.Trial.Share == 0 {
		d.retire(d.snapshot.Swap(g).without(g))
		return nil
	}
	err = d.sync(ctx, c.By == kernel.InProcess, map[string]*release.Release{id: r})
	if r != nil && !slices.Contains(d.Snapshot().releases(), r) {
		r.Close()
	}
	if err != nil && c.By != kernel.InProcess { // it has been committed all the same, and each request says what this process lacks
		d.Log.Error("this server cannot follow the rollout", "error", err)
		return nil
	}
	return err
}

// Activate makes a release the active one. Any trial ends, unless it is active already.
func (c *Change) Activate(id string, r *release.Release) error {
	tx, commanded := c.tx, c.By != kernel.InProcess
	keyings, err := tx.IdentitySchemes()
	if err != nil {
		return err
	}
	for _, name := range canon.Keys(r.Actions) {
		if err := rekey(tx, r.Actions[name], keyings[name]); err != nil {
			return err
		}
		delete(keyings, name)
	}
	previous, err := tx.ActiveRelease()
	if err != nil {
		return err
	}
	if previous != r.Digest {
		c.removedActions = canon.Keys(keyings)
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
	c.Rollout.By, c.Rollout.Since, c.Rollout.Commanded = c.By, tx.Now(), commanded
	data := canon.Object{"previous": previous}
	if c.Rollback {
		c.Rollout.Previous, data["rollback"] = "", true
	}
	return c.record(evidence.ReleaseActivated, id, r, data)
}

// StartTrial puts a release on trial. To govern a share, it must agree with the active one on the keys of intents.
// Without a share, r is nil.
func (c *Change) StartTrial(id string, share int, r *release.Release) error {
	if r != nil {
		keyings, err := c.tx.IdentitySchemes()
		if err != nil {
			return err
		}
		for _, name := range canon.Keys(r.Actions) {
			if action := r.Actions[name]; action.Effect != contract.Read && keyings[name] != "" && keyings[name] != action.KeyDigest {
				return kernel.Conflictf("%s had other keys in an earlier release, and a share gives no intent new ones; shadow it, or activate it", name)
			} else if action.Effect != contract.Read {
				c.tx.SetIdentityScheme(name, action.KeyDigest)
			}
		}
		c.tx.PutRelease(r.Digest, r.Source)
	}
	if c.Rollout.Trial.Release != id {
		if err := c.EndTrial(); err != nil {
			return err
		}
		c.Rollout.Trial = api.Trial{Release: id, Since: c.tx.Now()}
	}
	c.Rollout.Trial.Share, c.Rollout.Trial.By = share, c.By
	return c.record(evidence.TrialBegan, id, r, canon.Object{"share": share})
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

// Record writes down what was done to the release with this id.
func (c *Change) Record(kind evidence.Type, id string, data canon.Object) error {
	return c.record(kind, id, nil, data)
}

// record puts the files of a release that now governs on the record too.
func (c *Change) record(kind evidence.Type, id string, governs *release.Release, data canon.Object) error {
	content := canon.Object{}
	data["id"], data["by"] = id, c.By
	if c.Note != "" {
		content["note"] = c.Note
	}
	if governs != nil {
		content["files"] = json.RawMessage(governs.Source)
		if len(governs.Passkeys) > 0 {
			data["passkeys"] = passkey.EncodeAll(governs.Passkeys)
		}
	}
	m, err := c.tx.Manifest(id)
	if err != nil || m == nil {
		return err
	}
	c.tx.Record(kernel.Event{Type: kind, Subject: m.Release, Data: data, Content: content})
	return nil
}

// Unpin lets the next file that a server reads replace the active release, even if a person activated
// that or the file is older. It is for whoever has the database itself.
func Unpin(ctx context.Context, db *store.Store) (was bool, err error) {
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
		was = c.Rollout.Commanded
		if was || db.IsShared() && c.Rollout.Active != "" {
			c.Rollout.Commanded, state.Unpinned = false, db.IsShared()
			tx.SetConfigState(state)
			tx.SetRollout(c.Rollout)
			return c.Record(evidence.ReleaseUnpinned, c.Rollout.Active, canon.Object{})
		}
		return nil
	})
	return was, err
}

func rekey(tx *store.WriteTx, action *release.Action, keying string) error {
	if keying == action.KeyDigest || action.Effect == contract.Read { // a read leaves any intents their keying
		return nil
	}
	tx.SetIdentityScheme(action.Name, action.KeyDigest)
	if keying == "" {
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
