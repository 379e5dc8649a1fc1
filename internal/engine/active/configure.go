package active

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Configure takes up what a server's file gave: a release, or else why there is none. If a person has activated
// a release, or another replica a newer file, it follows that one instead, and reads its values again.
// Last is the id that this server's file gave the time before, if known. It closes a release that it does not take up.
func (d *Releases) Configure(ctx context.Context, r *release.Release, unread error, last string) error {
	if unread != nil {
		return d.usePinnedRelease(ctx, nil, unread)
	}
	var err error
	if d.Store.IsShared() {
		err = d.activateUnlessOlder(ctx, r, last)
	} else {
		err = d.Activate(ctx, r)
	}
	if err == nil {
		for _, warning := range r.Warnings {
			d.Log.Warn(warning.String())
		}
		return nil
	}
	r.Close()
	if older, is := errors.AsType[*olderFileError](err); is {
		return d.useNewerRelease(ctx, older)
	} else if errors.Is(err, errPinned) {
		return d.usePinnedRelease(ctx, r, nil)
	}
	return err
}

func (d *Releases) usePinnedRelease(ctx context.Context, r *release.Release, unread error) error {
	rollout, err := store.Get(ctx, d.Store, (*store.ReadTx).Rollout)
	if err != nil {
		return err
	}
	if !rollout.Commanded {
		return cmp.Or(unread, ErrOutdated)
	}
	if err := d.sync(ctx, true, nil); err != nil {
		return fmt.Errorf("%w; give the server what it lacks, or go back to --config with doorsill release unpin", err)
	}
	d.warnOfOutdatedRelease()
	say := d.Log.Info
	if r != nil && r.Manifest.Files != d.Active().Manifest.Files {
		say = d.Log.Warn
	}
	say("the active release was activated by command, so --config does not replace it; use doorsill release push", "id", rollout.Active, "by", rollout.By)
	return nil
}

const howToRevert = "give this server the current file, or, to go back to this one on purpose, run doorsill release unpin and then reload or restart this server"

func (d *Releases) useNewerRelease(ctx context.Context, older *olderFileError) error {
	if err := d.Store.RecordEvent(ctx, kernel.RequestRefusedEvent(older.file, kernel.InProcess, "activate-release", store.RefusedConflict)); err != nil {
		return err
	}
	if err := d.sync(ctx, true, nil); err != nil {
		return fmt.Errorf("%w, and %w; %s", older, err, howToRevert)
	}
	d.warnOfOutdatedRelease()
	d.Log.Error(fmt.Sprintf("%v; serving under the active release; %s", older, howToRevert), "file", older.file, "active", older.active)
	return nil
}
