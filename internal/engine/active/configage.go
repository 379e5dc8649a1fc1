package active

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// olderFileError says why a server's file does not replace the active release.
type olderFileError struct {
	file, active, why string
	// reverted says that the file looks like a revert on purpose, which is applied if no other server runs.
	reverted bool
}

func (e *olderFileError) Error() string {
	return fmt.Sprintf("--config is not applied, because it is older than the active release %s: %s", e.active, e.why)
}

// configFile is what a server knows of the release that its file gave.
type configFile struct {
	*store.Manifest
	modified time.Time
	last     string // the id that it gave the time before, if known
}

// activateUnlessOlder is [Releases.Activate] where there may be replicas, of which one with an old file must not take the others back.
func (d *Releases) activateUnlessOlder(ctx context.Context, r *release.Release, last string) error {
	modified, err := r.Modified()
	if err != nil {
		return err
	}
	f := configFile{NewManifest(r, nil, kernel.InProcess), modified, last}
	err = d.activateFile(ctx, r, f, false)
	older, is := errors.AsType[*olderFileError](err)
	if !is {
		return err
	}
	if err := d.probePeers(ctx); err != nil {
		return err
	}
	if !older.reverted {
		return older
	}
	if err := d.awaitPeerAnswer(ctx); err != nil {
		return err
	}
	return d.activateFile(ctx, r, f, true)
}

// activateFile takes a revert only once other servers have been asked for, and none has answered.
func (d *Releases) activateFile(ctx context.Context, r *release.Release, f configFile, asked bool) error {
	return d.Update(ctx, f.ID, r, func(tx *store.WriteTx, c *Change) error {
		if c.Rollout.Commanded {
			return errPinned
		}
		state, err := tx.ConfigState()
		if err != nil {
			return err
		}
		older, err := f.checkAge(tx.ReadTx, c.Rollout, state)
		if err != nil {
			return err
		}
		alone := asked && !d.peerAnswered(state)
		if older != nil && !state.Unpinned && (!older.reverted || !alone) {
			return older
		}
		if c.Rollout.Active != f.ID {
			state = store.ConfigState{}
		}
		if state.Modified.IsZero() {
			state.Modified = f.modified
		}
		if state.Modified.After(tx.Now()) { // or no edit would count as newer until then
			state.Modified = tx.Now()
		}
		state.Reader, state.Answered, state.Unpinned = d.processID(), false, false
		tx.SetConfigState(state)
		return c.activateFile(f.Manifest, r)
	})
}

// checkAge says why the file is older than the active release, or is nil.
func (f configFile) checkAge(tx *store.ReadTx, rollout api.Rollout, state store.ConfigState) (*olderFileError, error) {
	active, err := tx.Manifest(rollout.Active)
	if err != nil || active == nil || active.ID == f.ID {
		return nil, err
	}
	activeModified := state.Modified
	if activeModified.IsZero() {
		activeModified = rollout.Since
	}
	// With the same files, it is the environment or the version of Doorsill that differs, and their times say nothing.
	sameFiles := f.Files == active.Files
	e := &olderFileError{file: f.ID, active: active.ID}
	id, err := f.findReplaced(tx, active, rollout.Trial.Release)
	if err != nil {
		return nil, err
	}
	if id != "" {
		e.why = "it is " + id + ", which has been replaced"
	} else if !sameFiles && f.modified.Before(activeModified) {
		e.why = fmt.Sprintf("it was last changed at %s, and that at %s", f.modified.Format(time.RFC3339), activeModified.Format(time.RFC3339))
	} else {
		return nil, nil
	}
	switch f.last {
	case f.ID: // nobody has touched it
	case active.ID:
		e.reverted = true
	default: // as with a new data folder. Without a Reader, 0.1.0 has run last, and its servers do not answer.
		e.reverted = state.Reader != "" && !state.Replicated && (sameFiles || f.modified.After(rollout.Since))
	}
	return e, nil
}

// findReplaced finds an earlier release that the file would bring back: by its id, by its files
// though with other values, or by its meaning though in other files.
func (f configFile) findReplaced(tx *store.ReadTx, active *store.Manifest, onTrial string) (string, error) {
	for cursor := int64(0); ; {
		page, next, err := tx.Manifests(cursor, 200)
		if err != nil {
			return "", err
		}
		for _, m := range page {
			same := m.ID == f.ID || m.Files == f.Files && m.Files != active.Files || m.Release == f.Release && m.Release != active.Release
			if !same || m.ID == onTrial {
				continue
			}
			source, err := tx.ReleaseSource(m.Release)
			if err != nil || source != nil { // one that was only pushed has never governed
				return m.ID, err
			}
		}
		if next == 0 {
			return "", nil
		}
		cursor = next
	}
}
