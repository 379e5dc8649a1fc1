package active

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Configure applies a server's --config file at a start or a reload. The caller passes the release in the file, or
// the error from loading it. previousID is the id of the release that this server's file had last time, if that is
// known.
//
// If a person has activated a release, or another replica has activated a newer file, Configure keeps that release
// instead and reloads its values from the environment. It closes r if it does not use it.
func (rs *Releases) Configure(ctx context.Context, r *release.Release, loadErr error, previousID string) error {
	if loadErr != nil {
		return rs.usePinnedRelease(ctx, nil, loadErr)
	}
	var err error
	if rs.store.IsShared() {
		err = rs.activateUnlessOlder(ctx, r, previousID)
	} else {
		err = rs.Activate(ctx, r)
	}
	if err == nil {
		for _, warning := range r.Warnings {
			rs.log.Warn(warning.String())
		}
		return nil
	}
	r.Close()
	if older, ok := errors.AsType[*olderFileError](err); ok {
		return rs.useNewerRelease(ctx, older)
	}
	if errors.Is(err, errPinned) {
		return rs.usePinnedRelease(ctx, r, nil)
	}
	return err
}

// usePinnedRelease reloads the release that a person has activated, in place of the file's release r. It returns the
// file's error if there is no such release.
func (rs *Releases) usePinnedRelease(ctx context.Context, r *release.Release, loadErr error) error {
	rollout, err := store.Get(ctx, rs.store, (*store.ReadTx).Rollout)
	if err != nil {
		return err
	}
	if !rollout.Commanded {
		return cmp.Or(loadErr, ErrOutdated)
	}
	if err := rs.sync(ctx, true, nil); err != nil {
		return fmt.Errorf("%w; provide the missing values, or return to --config with doorsill release unpin", err)
	}
	rs.warnOfOutdatedRelease()
	level := slog.LevelInfo
	if r != nil && r.Manifest.Files != rs.Active().Manifest.Files {
		level = slog.LevelWarn
	}
	rs.log.Log(ctx, level,
		"the active release was activated by command, so --config does not replace it; use doorsill release push",
		"id", rollout.Active, "by", rollout.By)
	return nil
}

const howToRevert = "give this server the current file, or, to go back to this one on purpose, " +
	"run doorsill release unpin and then reload or restart this server"

// useNewerRelease records that the file was refused, and reloads the active release.
func (rs *Releases) useNewerRelease(ctx context.Context, older *olderFileError) error {
	refused := kernel.RequestRefusedEvent(older.file, kernel.InProcess, "activate-release", store.RefusedConflict)
	if err := rs.store.RecordEvent(ctx, refused); err != nil {
		return err
	}
	if err := rs.sync(ctx, true, nil); err != nil {
		return fmt.Errorf("%w, and %w; %s", older, err, howToRevert)
	}
	rs.warnOfOutdatedRelease()
	rs.log.Error(fmt.Sprintf("%v; serving under the active release; %s", older, howToRevert),
		"file", older.file, "active", older.active)
	return nil
}

// warnOfOutdatedRelease logs the warnings of an active release that was pushed. Such a release governs exactly as
// it was reviewed, so it gets the fixes to its packs only when it is pushed again.
func (rs *Releases) warnOfOutdatedRelease() {
	active := rs.Active()
	if ids := active.OutdatedPacks(); len(ids) > 0 {
		rs.log.Warn("the active release lacks safety fixes to its packs; "+
			"to get them, push its files again, unchanged, with doorsill release push, and activate that", "packs", ids)
		return
	}
	for _, warning := range active.Warnings {
		rs.log.Warn(warning.String())
	}
}
