package sql_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	endless = `WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) `
	insert  = `INSERT INTO ledger (n) VALUES (1)`
)

func TestConnectorContract(t *testing.T) {
	t.Parallel()
	subject := func(d *target, settings string) connectortest.Subject {
		return connectortest.Subject{
			Kind: kind, Settings: settings, Addr: d.addr, Ledger: d.ledger, Commit: "COMMIT",
			Effect: `{"exec":"` + insert + `"}`,
			Flood:  `{"query":"` + endless + `SELECT n FROM c"}`,
			Echo:   `{"query":"SELECT '` + connectortest.Secret + `' AS echo"}`,
		}
	}
	t.Run("postgres", func(t *testing.T) {
		connectortest.Run(t, func(t *testing.T) connectortest.Subject {
			d := newTarget(t, pgtest.Database(t), ledger)
			s := subject(d, fmt.Sprintf("{url: %q, max_reply: 100000}", strings.Replace(d.url, "@"+d.addr, ":${{ env.SECRET }}@ADDR", 1)))
			s.Effect, s.BeforeCommit = `{"exec":"INSERT INTO ledger (n) VALUES (length($1))","params":["a value"]}`, "a value"
			s.Slow = `{"exec":"INSERT INTO ledger (n) SELECT 1 FROM pg_sleep(1000)"}`
			s.Begun = func() { await(t, func() bool { return d.sleepers() == 1 }) }
			s.Ended = func() { await(t, func() bool { return d.sleepers() == 0 }) }
			return s
		})
	})
	t.Run("sqlite", func(t *testing.T) {
		connectortest.Run(t, func(t *testing.T) connectortest.Subject {
			d := newTarget(t, "", ledger)
			s := subject(d, fmt.Sprintf("{url: %q, max_reply: 100000}", d.url))
			s.Slow = `{"exec":"` + endless + `INSERT INTO ledger (n) SELECT max(n) FROM c"}`
			s.Begun = func() { await(t, d.locked) }
			s.Ended = func() { await(t, func() bool { return !d.locked() }) }
			s.Echo = ""
			return s
		})
	})
}

func TestMaxRowsRollsBackAndNeverTruncates(t *testing.T) {
	onEach(t, ledger+`INSERT INTO ledger (n) VALUES (1), (2), (3), (4), (5), (6)`, func(t *testing.T, d *target) {
		Want(t, "refused P0003: the statement affects 6 rows, and max_rows is 5", d.do("exec", `DELETE FROM ledger`, `"max_rows":5`))
		Want(t, "refused P0003: the statement affects 1 rows, and max_rows is 0", d.do("exec", insert, `"max_rows":0`))
		for verb, statement := range map[string]string{"exec": `DELETE FROM ledger RETURNING n`, "query": endless + `SELECT n FROM c`} {
			Want(t, "refused P0003: the statement returns more rows than max_rows, which is 5", d.do(verb, statement, `"max_rows":5`))
		}
		Want(t, "6", d.ledger())
		Want(t, `2 [{"n":1},{"n":2}]`, d.do("query", `SELECT n FROM ledger WHERE n < 3 ORDER BY n`, `"max_rows":2`))
		Want(t, "5 [] 1", d.do("exec", `DELETE FROM ledger WHERE n > 1`, `"max_rows":5`), d.ledger())
	})
}

func TestCommitIfIsTestedInsideTheTransaction(t *testing.T) {
	onEach(t, ledger, func(t *testing.T, d *target) {
		add := func(condition string) string {
			return d.do("exec", insert+` RETURNING n`, `"commit_if":{"that":"`+condition+`","given":{"args":{"n":1}}}`)
		}
		Want(t, "refused P0004: commit_if does not hold: result.body[0].n > args.n", add("result.body[0].n > args.n"))
		Want(t, "refused P0004: commit_if cannot be tested: result.body[0].m == 1: no such key: m", add("result.body[0].m == 1"))
		wantPrefix(t, "refused P0004: commit_if cannot be tested", add("result.rows_affected"))
		wantPrefix(t, "not_sent", add("state.n == 1"))
		wantPrefix(t, "not_sent", d.do("exec", insert, `"commit_if":"true"`))
		Want(t, `0 1 [{"n":1}] 1`, d.ledger(), add("result.body[0].n == args.n"), d.ledger())
	})
}

func TestUpdateThatMatchesNoRowIsARefusal(t *testing.T) {
	onEach(t, ledger+`INSERT INTO ledger (n) VALUES (1)`, func(t *testing.T, d *target) {
		const stale = `/* the version has moved */ UPDATE ledger SET n = 3 WHERE n = 2`
		wantPrefix(t, "refused P0002: the statement matched no row", d.do("exec", stale))
		Want(t, "0 []", d.do("exec", stale, `"commit_if":{"that":"true","given":{}}`))
		Want(t, "0 [] 1", d.do("exec", `DELETE FROM ledger WHERE n = 2`), d.count(`SELECT sum(n) FROM ledger`))
	})
}

func TestConstraintIsARefusal(t *testing.T) {
	const schema = ledger + `CREATE TABLE lines (note text REFERENCES ledger (note) DEFERRABLE INITIALLY DEFERRED); INSERT INTO ledger VALUES (1, 'private')`
	onEach(t, schema, func(t *testing.T, d *target) {
		for statement, want := range map[string]string{
			`INSERT INTO ledger VALUES (2, 'a'), (3, 'private')`: "refused 23505",
			`INSERT INTO ledger VALUES (2, 'a'), (NULL, 'b')`:    "refused 23502",
			`UPDATE ledger SET n = 0`:                            "refused 23514",
			`INSERT INTO lines VALUES ('none')`:                  "refused 23503", // at COMMIT
			`INSERT INTO ledgr VALUES (2, 'a')`:                  "refused 42",
			insert + ` RETURNING n, n`:                           `refused 42701: two columns are named "n"; rename one with AS`,
		} {
			got := d.do("exec", statement)
			wantPrefix(t, want, got)
			if strings.Contains(got, "private") {
				t.Errorf("a row is quoted: %s", got)
			}
		}
		Want(t, "1 0", d.count(`SELECT sum(n) FROM ledger`), d.count(`SELECT count(*) FROM lines`))
	})
}

func TestTheDatabaseKeepsAReadFromWriting(t *testing.T) {
	onEach(t, ledger, func(t *testing.T, d *target) {
		for statement, want := range map[string]string{
			insert:                              "refused 25006",
			`WITH a AS (SELECT 1) ` + insert:    "refused 25006",
			`CREATE TEMP TABLE kept (n int)`:    "refused 25006",
			`SELECT 1; ` + insert:               "refused 42601",
			`COMMIT; ` + insert:                 "refused 42",
			`SELECT 1 AS n; -- and a remark`:    `1 [{"n":1}]`,
			`SELECT ';` + insert + `' AS words`: `1 [{"words":";INSERT`,
		} {
			wantPrefix(t, want, d.do("query", statement))
		}
		wantPrefix(t, "refused 42601", d.do("exec", insert+"; "+insert))
		Want(t, "0", d.ledger())
	})
}

func TestParametersStayValues(t *testing.T) {
	onEach(t, ledger, func(t *testing.T, d *target) {
		const note = `"o'); DROP TABLE ledger; -- $1 \\ é"`
		Want(t, `1 [{"n":7,"note":`+note+`}]`, d.do("exec", `INSERT INTO ledger (note, n) VALUES ($2, 2 * $1 - $1) RETURNING n, note`, `"params":[7,`+note+`]`))
		Want(t, `1 [{"note":""}]`, d.do("exec", `INSERT INTO ledger VALUES (1, $1) RETURNING note`, `"params":[""]`))
		Want(t, "refused 22023: params needs a value for each parameter: it has 0 of 1", d.do("exec", `DELETE FROM ledger WHERE note = $1 OR true`))
		Want(t, "not_sent: params: $1 is money; pass its .value or .minor(), and its .currency",
			d.do("exec", `UPDATE ledger SET n = n - $1`, `"params":[{"currency":"GBP","value":"1.00"}]`))
		Want(t, "8", d.count(`SELECT sum(n) FROM ledger`))
	})
}

func TestLongReplyRollsBack(t *testing.T) {
	onEach(t, ledger, func(t *testing.T, d *target) {
		d.with("", "max_reply: 1000")
		for _, note := range []string{strings.Repeat("x", 1000), strings.Repeat(`\u0001`, 200), strings.Repeat("x", 1<<20)} {
			Want(t, "refused 54000: the rows are larger than max_reply", d.do("exec", insert+` RETURNING CAST($1 AS text) AS note`, `"params":["`+note+`"]`))
		}
		Want(t, "0", d.ledger())
		wantPrefix(t, `1 [{"note":"xxx`, d.do("exec", insert+` RETURNING CAST($1 AS text) AS note`, `"params":["`+strings.Repeat("x", 980)+`"]`))
	})
}

func TestConcurrentCallsEachTakeEffectOnceDespiteClose(t *testing.T) {
	onEach(t, ledger, func(t *testing.T, d *target) {
		c := kind.Open(yamlfile.FromValue("", canon.Object{"url": d.url}, &yamlfile.Diagnostics{})).Connector
		add := func() string { return summarize(c.Do(t.Context(), canon.Object{"exec": insert})) }
		var calls sync.WaitGroup
		for range 12 {
			calls.Go(func() {
				Want(t, "1 []", add())
				c.Close()
			})
		}
		calls.Wait()
		Want(t, "1 [] 13", add(), d.ledger())
		await(t, func() bool {
			return d.addr == "" || d.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'doorsill'`) == 0
		})
	})
}
