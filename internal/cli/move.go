package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
)

func (a *app) moveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "move",
		Short: "Move the database from SQLite to PostgreSQL",
		Long: `Copy the data folder's SQLite database into the empty PostgreSQL database given by --database. Stop
the server first. The SQLite file is kept, but no server will start on it again.`,
		Example: "  doorsill move --database postgres://doorsill@localhost/doorsill",
	}
	return a.setRun(a.databaseFlags(c), func(ctx context.Context, _ []string) error {
		if !store.IsURL(a.databaseURL()) {
			return usageErrorf("give the postgres:// URL to move to, with --database or DOORSILL_DATABASE")
		}
		ctx, release := cancelOnSignal(ctx) // so that an interrupted move gives SQLite back
		defer release()
		err := a.checkServerStopped(ctx)
		if err == nil {
			err = a.withExistingDatabase(ctx, "", func(from *store.Store) error {
				err := from.Write(ctx, func(tx *store.Tx) error { tx.Record(kernel.RecordCopiedEvent(kernel.InProcess, "move")); return nil })
				if err != nil {
					return err
				}
				return a.copyInto(ctx, a.databaseURL(), from.Move)
			})
		}
		if err == nil {
			a.out.Line("Start the server with the same data folder and this database. %s is retired.", a.databaseName(""))
			a.out.Line("It still holds the whole record, which no erasure will reach, so delete it once the server works.")
		}
		return err
	})
}

// copyInto fills a database, which it makes if need be.
func (a *app) copyInto(ctx context.Context, url string, fill func(context.Context, *store.Store) (int64, error)) error {
	to, err := server.OpenStore(ctx, a.data, url)
	if err != nil {
		return err
	}
	events, err := fill(ctx, to)
	if errors.Is(err, store.ErrNotEmpty) {
		err = fmt.Errorf("%s: %w", a.databaseName(url), err)
	} else if err == nil {
		a.out.Line("Copied %s into %s.", count(int(events), "event"), a.databaseName(url))
	}
	return errors.Join(err, to.Close())
}

// checkServerStopped fails if the data folder's server is up. One that crashed leaves its
// address behind, so the address alone proves nothing.
func (a *app) checkServerStopped(ctx context.Context) error {
	address, _ := server.ReadAddress(a.data)
	if door, err := url.Parse(address.URLs.Operator); err == nil && door.Host != "" {
		if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", door.Host); err == nil {
			_ = conn.Close()
			return fmt.Errorf("the server of %s is still running at %s; stop it first", a.data, door)
		}
	}
	return nil
}
