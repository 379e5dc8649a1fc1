package store

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	database := pgtest.Database(t)
	name := pgtest.Query(t, database, `SELECT current_database()`)
	pgtest.Query(t, database, `ALTER DATABASE `+name+` SET synchronous_commit = off`)
	url := pgtest.PgBouncer(t, database)

	var replicas errgroup.Group
	for replica := range 3 { // which also migrate at once
		replicas.Go(func() error {
			s, err := Open(t.Context(), url)
			if err != nil {
				return err
			}
			defer s.Close()
			var writes errgroup.Group
			for n := range 20 {
				writes.Go(func() error {
					return s.Write(t.Context(), addIntent(fmt.Sprint(replica, n), func(tx *WriteTx) error {
						checkString(t, "synchronous_commit", mustRead(queryColumn[string](tx.ReadTx, `SHOW synchronous_commit`)), "[on]")
						return nil
					}))
				})
			}
			return writes.Wait()
		})
	}
	must(t, replicas.Wait())

	here, there := openTestStore(t, url), openTestStore(t, url)
	equal(t, "intents", len(here.queryStrings(`SELECT id FROM intents`)), 60)
	signal, stop := there.Watch("a")
	defer stop()
	must(t, here.Write(t.Context(), addIntent("a", succeed)))
	receive(t, "another replica's write", signal)
	for range 40 { // each of its sessions in turn
		left := pgtest.Query(t, url, `SELECT concat_ws(' ', current_setting('synchronous_commit'), current_setting('lock_timeout'),
			(SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_listening_channels()))`)
		equal(t, "what is left in a session", left, "off 0 0 0")
	}
}
