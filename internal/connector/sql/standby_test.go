package sql_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const credits = `CREATE TABLE credits (key text)`

// creditRelease allows the shortest wait, and has nothing that would stop a second insert.
const creditRelease = `
version: 1
connectors:
  db: {sql: {url: "PRIMARY", timeout: 1s}}
  reader: READER
actions:
  credit:
    effect: irreversible
    input: {type: object}
    execute:
      connector: db
      exec: INSERT INTO credits VALUES ($1)
      params: ["${{ intent.key }}"]
    readback:
      connector: reader
      READ
      absent: size(result.body) == 0
      applied: size(result.body) > 0
    recovery: {settles_within: 0s}
policy:
  - {name: all, actions: ["*"], then: allow}
`

const readBySQL = `query: SELECT key FROM credits`

func sqlAt(url string) string { return fmt.Sprintf("{sql: {url: %q}}", url) }

// credit proposes a credit, and returns once its send has ended.
func credit(t *testing.T, s *Site) (id string) {
	id = s.Propose(api.Proposal{Action: "credit", Args: []byte("{}")}, 1).Intent.ID
	await(t, func() bool {
		attempts := Must(s.Agent.Intent(t.Context(), id, 0))(t).Attempts
		return len(attempts) > 0 && attempts[0].Outcome != ""
	})
	return id
}

// reconcile reads an intent back twice, since the first readback may begin before the attempt has settled.
func reconcile(t *testing.T, s *Site, id string) string {
	Must(s.Admin.Reconcile(t.Context(), id))(t)
	Must(s.Admin.Reconcile(t.Context(), id))(t)
	return history(Must(s.Agent.Intent(t.Context(), id, 0))(t))
}

func TestCommitThatWaitsForAStandbyInsertsOnce(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Start(t)
	waitFor := func(t *testing.T, standby string) {
		cluster.SQL(t, fmt.Sprintf(`ALTER SYSTEM SET synchronous_standby_names = '%s'`, standby))
		Check(t, cluster.Crash()) // a reload takes effect at no known time
		Check(t, cluster.Restart())
	}
	for name, connect := range map[string]func(t *testing.T, url string) (primary, reader, read string){
		"direct": func(_ *testing.T, url string) (string, string, string) {
			return url, sqlAt(url + "&default_transaction_isolation=serializable"), readBySQL
		},
		"through PgBouncer": func(t *testing.T, url string) (string, string, string) {
			url = pgtest.PgBouncer(t, url)
			return url, sqlAt(url), readBySQL
		},
		"read back by HTTP": func(t *testing.T, url string) (string, string, string) {
			app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = fmt.Fprint(w, pgtest.Query(t, url, `SELECT coalesce(json_agg(key), '[]') FROM credits`))
			}))
			t.Cleanup(app.Close)
			return url, fmt.Sprintf("{http: {url: %q}}", app.URL), "get: /"
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := cluster.Database(t)
			pgtest.Query(t, url, credits)
			waitFor(t, "absent")
			primary, reader, read := connect(t, url)
			s := Start(t, server.Config{})
			s.Serve(creditRelease, "PRIMARY", primary, "READER", reader, "READ", read)
			id := credit(t, s)
			const waiting = `SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
			Want(t, "unknown in_doubt 1", reconcile(t, s, id), cluster.SQL(t, waiting))
			cluster.SQL(t, `ALTER SYSTEM RESET synchronous_standby_names`)
			cluster.SQL(t, `SELECT pg_reload_conf()`)
			cluster.Await(t, `SELECT (`+waiting+`) = 0`)
			i := Must(s.Agent.Intent(t.Context(), id, Patience))(t)
			Want(t, "verified in_doubt 1", history(i), pgtest.Query(t, url, `SELECT count(*) FROM credits`))
		})
	}
}

func TestStandbyThatLagsCannotShowAbsence(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Start(t)
	url := cluster.Database(t)
	d := newTarget(t, url, credits)
	feed := pgtest.NewProxy(t, cluster.Addr())
	standby := cluster.Standby(t, feed.Addr())
	feed.Close()
	wire := d.relayed()
	wire.CutAfter("COMMIT")
	s := Start(t, server.Config{})
	s.Serve(creditRelease, "PRIMARY", d.url, "READER", sqlAt(pgtest.At(url, standby.Addr())), "READ", readBySQL, "0s}", "0s, escalate_after: 2s}")
	i := Must(s.Agent.Intent(t.Context(), credit(t, s), Patience))(t)
	Want(t, "escalated in_doubt 1", history(i), d.count(`SELECT count(*) FROM credits`))
}

func TestCommitThatNeverArrivedIsSentAgain(t *testing.T) {
	t.Parallel()
	d := onPostgres(t, credits)
	proxy := pgtest.NewProxy(t, d.addr)
	url := pgtest.At(d.url, proxy.Addr())
	proxy.SilenceNext(0, func(data []byte) bool { return bytes.Contains(data, []byte("COMMIT")) })
	s := Start(t, server.Config{})
	s.Serve(creditRelease, "PRIMARY", url, "READER", sqlAt(url), "READ", readBySQL)
	i := Must(s.Agent.Intent(t.Context(), credit(t, s), Patience))(t)
	Want(t, "verified in_doubt ok 1", history(i), d.count(`SELECT count(*) FROM credits`))
}
