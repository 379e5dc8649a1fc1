package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
)

const afterRestoreText = "The next start halts sending, and marks as unknown every intent that may have been sent " +
	"since the backup."

func (a *app) restoreCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "restore [FILE]",
		Short: "Restore a backup into an empty database",
		Long: `Restore a file written by "doorsill backup" into an empty SQLite or PostgreSQL database. If you
restored the database with another tool, such as pg_restore, stop all servers and run this command
with --in-place instead of a file.

` + afterRestoreText,
		Example:           "  doorsill restore monday.db --data restored\n  doorsill restore --in-place",
		ValidArgsFunction: completeFiles,
	}
	inPlace := c.Flags().Bool("in-place", false, "mark the existing database as restored from a backup")
	return a.setRun(a.databaseFlags(c), func(ctx context.Context, args []string) (err error) {
		switch {
		case *inPlace == (len(args) == 1):
			return usageErrorf("give either FILE or --in-place")
		case *inPlace:
			err = a.markRestored(ctx)
		default:
			err = a.restoreFile(ctx, args[0])
		}
		if err == nil {
			a.out.Line(afterRestoreText)
			a.out.Line("Effects, approvals, revocations and erasures since the backup are forgotten. An effect that is " +
				"proposed again is repeated, unless its readback or its target recognises it.")
			a.out.Line("Start with the old %s, check the targets, revoke and erase again, and then run "+
				"`doorsill resume`.", server.SigningKeyFile)
		}
		return err
	})
}

func (a *app) markRestored(ctx context.Context) error {
	if err := a.checkServerStopped(ctx); err != nil {
		return err
	}
	return a.withExistingDatabase(ctx, a.databaseURL(), func(db *store.Store) error {
		return db.WriteExclusive(ctx, func(tx *store.WriteTx) error {
			last, err := tx.LastEventTime()
			if err != nil {
				return err
			}
			tx.MarkBackup(last)
			return nil
		})
	})
}

func (a *app) restoreFile(ctx context.Context, path string) error {
	ctx, stop := cancelOnSignal(ctx)
	defer stop()
	folder, err := os.MkdirTemp("", "doorsill-restore-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	backup, err := openBackup(ctx, path, filepath.Join(folder, "copy-of-"+filepath.Base(path)))
	if err != nil {
		return err
	}
	defer backup.Close()
	return a.copyInto(ctx, a.databaseURL(), backup.Backup)
}

// openBackup opens a temporary copy of a backup, because opening a database migrates it.
func openBackup(ctx context.Context, path, scratch string) (*store.Store, error) {
	if err := checkNoWAL(path); err != nil {
		return nil, err
	}
	if err := copyFile(path, scratch); err != nil {
		return nil, err
	}
	if ok, err := store.Exists(ctx, scratch); err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, err)
	} else if !ok {
		return nil, withHint(fmt.Errorf("%s is not a Doorsill database", path), "Pass a file that `doorsill backup` wrote.")
	}
	return store.Open(ctx, scratch)
}
