package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
)

func (a *app) backupCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "backup FILE",
		Short: "Back up the database to a new file",
		Long: `Copy a consistent snapshot of the database (SQLite or PostgreSQL) to a new SQLite file. The server
can keep running. The file appears only once it is complete, and an existing file is never
overwritten.`,
		Example:           "  doorsill backup monday.db",
		ValidArgsFunction: completeFiles,
	}
	return a.runWithDatabase(c, func(ctx context.Context, db *store.Store, args []string) error {
		ctx, stop := cancelOnSignal(ctx) // so that an interrupted backup removes its temporary files
		defer stop()
		events, err := writeBackup(ctx, db, args[0])
		if err != nil {
			return err
		}
		if err := recordCopy(ctx, db, "backup"); err != nil {
			return err
		}
		a.out.Line("%s contains %s.", args[0], count(int(events), "event"))
		a.out.Line("%s and %s are not included; back them up separately.", server.SigningKeyFile, server.AdminTokenFile)
		return nil
	})
}

// recordCopy adds an event which says that the named command has copied the database.
func recordCopy(ctx context.Context, db *store.Store, command string) error {
	return db.Write(ctx, func(tx *store.WriteTx) error {
		tx.Record(kernel.RecordCopiedEvent(kernel.InProcess, command))
		return nil
	})
}

func writeBackup(ctx context.Context, db *store.Store, path string) (int64, error) {
	if _, err := os.Lstat(path); err == nil {
		return 0, fmt.Errorf("%s already exists; choose a new file for the backup", path)
	}
	// SQLite's WAL and shared memory files also contain the record, so write into a private folder.
	folder, err := os.MkdirTemp(filepath.Dir(path), ".backup-*")
	if err != nil {
		return 0, fmt.Errorf("%s cannot be written: %w", path, err)
	}
	defer os.RemoveAll(folder)
	draft := filepath.Join(folder, server.DatabaseFile)
	to, err := store.Open(ctx, draft)
	if err != nil {
		return 0, err
	}
	events, err := db.Backup(ctx, to)
	closeErr := to.Close()
	if err := cmp.Or(err, closeErr); err != nil {
		return 0, err
	}
	if err := checkNoWAL(draft); err != nil {
		return 0, err
	}
	if err := os.Chmod(draft, 0o600); err != nil {
		return 0, err
	}
	if err := os.Link(draft, path); err != nil { // unlike a rename, this never overwrites
		return 0, err
	}
	return events, osfile.SyncDir(filepath.Dir(path))
}

// checkNoWAL fails if part of a SQLite database is still in its write-ahead log.
func checkNoWAL(path string) error {
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		return fmt.Errorf("%s is incomplete: part of it is in %[1]s-wal", path)
	}
	return nil
}
