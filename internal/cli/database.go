package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
)

func (a *app) databaseFlags(c *cobra.Command) *cobra.Command {
	a.dataFlag(c)
	nonEmptyFlag(c, &a.database, "database",
		"a postgres:// `URL` (default: DOORSILL_DATABASE, or SQLite in the data folder)")
	return c
}

// databaseURL returns the PostgreSQL URL, or "" for SQLite. It may contain a password, so never print it.
func (a *app) databaseURL() string { return cmp.Or(a.database, a.env("DOORSILL_DATABASE")) }

func (a *app) databaseName(url string) string {
	return either(url != "", "the PostgreSQL database", filepath.Join(a.data, server.DatabaseFile))
}

// runWithDatabase makes a command open the database directly, whether or not a server is running.
func (a *app) runWithDatabase(c *cobra.Command, work func(context.Context, *store.Store, []string) error) *cobra.Command {
	return a.setRun(a.databaseFlags(c), func(ctx context.Context, args []string) error {
		return a.withExistingDatabase(ctx, a.databaseURL(), func(db *store.Store) error { return work(ctx, db, args) })
	})
}

// withExistingDatabase calls work with the database, but only if that already exists. Otherwise a mistyped name would
// create an empty one.
func (a *app) withExistingDatabase(ctx context.Context, url string, work func(*store.Store) error) error {
	if url != "" && !store.IsURL(url) {
		return usageErrorf("--database and DOORSILL_DATABASE take a postgres:// URL")
	}
	where, exists := cmp.Or(url, a.databaseName("")), false
	if _, err := os.Stat(a.databaseName("")); url != "" || !errors.Is(err, fs.ErrNotExist) {
		if exists, err = store.Exists(ctx, where); err != nil {
			return fmt.Errorf("%s cannot be opened: %w", a.databaseName(url), err)
		}
	}
	if !exists {
		return withHint(fmt.Errorf("there is no Doorsill record in %s", a.databaseName(url)),
			"Pass the same --data and --database as the server uses.")
	}
	db, err := store.Open(ctx, where)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

const defaultDataDir = ".doorsill"

func (a *app) dataFlag(c *cobra.Command) {
	c.PersistentFlags().StringVar(&a.data, "data", cmp.Or(a.env("DOORSILL_DATA"), defaultDataDir),
		"the server's data `folder`; also set by DOORSILL_DATA")
}
