package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/spf13/cobra"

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
		ctx, stop := cancelOnSignal(ctx) // so that an interrupted move leaves the SQLite database usable
		defer stop()
		if err := a.checkServerStopped(ctx); err != nil {
			return err
		}
		err := a.withExistingDatabase(ctx, "", func(from *store.Store) error {
			if err := recordCopy(ctx, from, "move"); err != nil {
				return err
			}
			return a.copyInto(ctx, a.databaseURL(), from.Move)
		})
		if err != nil {
			return err
		}
		a.out.Line("Start the server with the same data folder and this database. %s is retired.", a.databaseName(""))
		a.out.Line("It still contains the whole record, and erasures will not affect it. Delete it once the server works.")
		return nil
	})
}

// copyInto opens or creates the database at url, and calls fill with it.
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

// checkServerStopped fails if the data folder's server is running. It tries to connect, because a server that crashed
// leaves its address file behind.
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
