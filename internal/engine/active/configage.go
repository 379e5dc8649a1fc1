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

// olderFileError explains why a server's file does not replace the active release.
type olderFileError struct {
	file, active, why string
	// reverted is set if the file looks like a deliberate revert. That is applied if no other server is running.
	reverted bool
}

func (e *olderFileError) Error() string {
	return fmt.Sprintf("--config is not applied, because it is older than the active release %s: %s", e.active, e.why)
}

// configFile describes the release that a server has read from its file.
type configFile struct {
	*store.Manifest
	modified time.Time
	// previousID is the id of the release that this server's file had last time, if that is known.
	previousID string
}

// activateUnlessOlder is [Releases.Activate] for a shared database, where a replica that starts with an old file
// must not roll the other replicas back.
func (rs *Releases) activateUnlessOlder(ctx context.Context, r *release.Release, previousID string) error {
	modified, err := r.Modified()
	if err != nil {
		return err
	}
	f := configFile{NewManifest(r, nil, kernel.InProcess), modified, previousID}
	err = rs.activateFile(ctx, r, f, false)
	older, ok := errors.AsType[*olderFileError](err)
	if !ok {
		return err
	}
	if err := rs.probePeers(ctx); err != nil {
		return err
	}
	if !older.reverted {
		return older
	}
	if err := rs.awaitPeerAnswer(ctx); err != nil {
		return err
	}
	return rs.activateFile(ctx, r, f, true)
}

// activateFile activates the file unless it is older than the active release. It applies a revert only if the
// other servers have been probed and none has answered.
func (rs *Releases) activateFile(ctx context.Context, r *release.Release, f configFile, probed bool) error {
	return rs.Update(ctx, f.ID, r, func(tx *store.WriteTx, c *Change) error {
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
		alone := probed && !rs.peerAnswered(state)
		if older != nil && !state.Unpinned && (!older.reverted || !alone) {
			return older
		}
		if c.Rollout.Active != f.ID {
			state = store.ConfigState{}
		}
		if state.Modified.IsZero() {
			state.Modified = f.modified
		}
		if state.Modified.After(tx.Now()) { // otherwise no edit would count as newer until that time
			state.Modified = tx.Now()
		}
		state.Reader = rs.processID()
		state.Answered = false
		state.Unpinned = false
		tx.SetConfigState(state)
		return c.activateFile(f.Manifest, r)
	})
}

// checkAge returns the reason why the file is older than the active release, or nil if it is not older.
func (f configFile) checkAge(tx *store.ReadTx, rollout api.Rollout, state store.ConfigState) (*olderFileError, error) {
	active, err := tx.Manifest(rollout.Active)
	if err != nil || active == nil || active.ID == f.ID {
		return nil, err
	}
	activeModified := state.Modified
	if activeModified.IsZero() {
		activeModified = rollout.Since
	}
	// If the files are the same, only the environment or the version of Doorsill differs, and file times are no
	// guide.
	sameFiles := f.Files == active.Files
	e := &olderFileError{file: f.ID, active: active.ID}
	id, err := f.findReplaced(tx, active, rollout.Trial.Release)
	if err != nil {
		return nil, err
	}
	switch {
	case id != "":
		e.why = "it is " + id + ", which has been replaced"
	case !sameFiles && f.modified.Before(activeModified):
		e.why = fmt.Sprintf("it was last changed at %s, and the active release at %s",
			f.modified.Format(time.RFC3339), activeModified.Format(time.RFC3339))
	default:
		return nil, nil
	}
	switch f.previousID {
	case f.ID: // the file has not changed since this server last read it
	case active.ID: // someone has changed it back
		e.reverted = true
	default:
		// The file's past is unknown, as with a new data folder. An empty Reader means that 0.1.0 ran last, and its
		// servers do not answer probes.
		e.reverted = state.Reader != "" && !state.Replicated && (sameFiles || f.modified.After(rollout.Since))
	}
	return e, nil
}

// findReplaced returns the id of an earlier release that the file would bring back, or "". That release has the
// same id, the same files with other values, or the same digest from other files.
func (f configFile) findReplaced(tx *store.ReadTx, active *store.Manifest, onTrial string) (string, error) {
	for cursor := int64(0); ; {
		page, next, err := tx.Manifests(cursor, 200)
		if err != nil {
			return "", err
		}
		for _, m := range page {
			sameFiles := m.Files == f.Files && m.Files != active.Files
			sameDigest := m.Release == f.Release && m.Release != active.Release
			matches := m.ID == f.ID || sameFiles || sameDigest
			if !matches || m.ID == onTrial {
				continue
			}
			source, err := tx.ReleaseSource(m.Release)
			if err != nil || source != nil { // a release has a source here only if it has governed
				return m.ID, err
			}
		}
		if next == 0 {
			return "", nil
		}
		cursor = next
	}
}
