package sql_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func (d *target) path() string { return strings.TrimPrefix(d.url, "sqlite:") }

// locked reports whether someone is writing to a SQLite database.
func (d *target) locked() bool {
	conn := Must(sqlite3.Open(d.path()))(d.t)
	defer conn.Close()
	return errors.Is(conn.Exec("BEGIN IMMEDIATE"), sqlite3.BUSY)
}

func TestSQLiteValuesRoundTrip(t *testing.T) {
	d := newTarget(t, "", ledger)
	for param, want := range map[string]string{
		`null`:                   `"null","v":null`,
		`true`:                   `"integer","v":1`,
		`9223372036854775807`:    `"integer","v":9223372036854775807`,
		`19.99`:                  `"real","v":19.99`,
		`1e60`:                   `"real","v":1e60`,
		`"0.12345678901234567"`:  `"text","v":"0.12345678901234567"`,
		`"a\u0000b"`:             `"text","v":"a\u0000b"`,
		`[9007199254740993,"a"]`: `"text","v":"[9007199254740993,\"a\"]"`,
	} {
		Want(t, `1 [{"t":`+want+`}]`, d.do("query", `SELECT $1 AS v, typeof($1) AS t`, `"params":[`+param+`]`))
	}
	for _, long := range []string{"9223372036854775809", "0.123456789012345678901", "1e400"} {
		wantPrefix(t, "refused 22003: $1 has more digits", d.do("query", `SELECT $1`, `"params":[`+long+`]`))
	}
	Want(t, `1 [{"a":"AP9c","b":"","c":"-Infinity","d":0.30000000000000004}]`,
		d.do("query", `SELECT unhex($1) AS a, x'' AS b, -1e999 AS c, 0.1 + 0.2 AS d`, `"params":["00ff5c"]`))
	wantPrefix(t, "refused 22021", d.do("query", `SELECT CAST(x'ff' AS text)`))
	Want(t, "refused 22023: the statement has no parameter $1", d.do("query", `SELECT ?`, `"params":[1]`))
}

func TestSQLiteKeepsAStatementToItsOwnFile(t *testing.T) {
	d := newTarget(t, "", ledger)
	other := filepath.Join(t.TempDir(), "other.db")
	for _, verb := range []string{"query", "exec"} {
		for _, statement := range []string{`ATTACH '` + other + `' AS other`, `VACUUM INTO '` + other + `'`, `PRAGMA query_only = OFF`, `PRAGMA user_version = 7`, `COMMIT`} {
			wantPrefix(t, "refused", d.do(verb, statement))
		}
	}
	_, err := os.Stat(other)
	Want(t, "true 0", os.IsNotExist(err), d.count(`PRAGMA user_version`))
	Want(t, "0 [] 1 [] 1", d.do("exec", `CREATE TEMP TABLE ledger (n)`), d.do("exec", insert), d.ledger())
}

func TestSQLiteRollsBackPartlyAppliedStatement(t *testing.T) {
	d := newTarget(t, "", ledger)
	wantPrefix(t, "refused 23514", d.do("exec", `INSERT OR FAIL INTO ledger (n) VALUES (1), (0)`))
	wantPrefix(t, "refused 54000", d.do("exec", `INSERT INTO ledger (n) VALUES (1), (length(randomblob(900000000)))`))
	Want(t, "0 false", d.ledger(), d.locked())
}

func TestSQLiteWaitsForALockUntilTheDeadline(t *testing.T) {
	d := newTarget(t, "", ledger+insert)
	reader := Must(sqlite3.Open(d.path()))(t)
	Check(t, reader.Exec("BEGIN; SELECT * FROM ledger"))                                             // which keeps a writer from committing
	if got := d.with("", "timeout: 200ms").do("exec", insert); !strings.HasPrefix(got, "not_sent") { // a slow machine may not get as far as COMMIT
		wantPrefix(t, "busy", got)
	}
	d.with("")
	outcome := Later(func() string { return d.do("exec", insert) })
	await(t, d.locked)
	Check(t, reader.Close())
	Want(t, "1 [] 2", Receive(t, outcome), d.ledger())
}

// A readback must work after a crash, which leaves changed pages in the file and a journal beside it.
func TestSQLiteReadRecoversFromACrash(t *testing.T) {
	d := newTarget(t, "", ledger+insert)
	writer := Must(sqlite3.Open(d.path()))(t)
	defer writer.Close()
	Check(t, writer.Exec("BEGIN; UPDATE ledger SET n = 2; "+endless+"INSERT INTO ledger (n) SELECT n FROM c LIMIT 2000"))
	Check(t, writer.CacheFlush())
	crashed := filepath.Join(t.TempDir(), "crashed.db")
	for _, suffix := range []string{"", "-journal"} {
		Check(t, os.WriteFile(crashed+suffix, Must(os.ReadFile(d.path()+suffix))(t), 0o600))
	}
	d.url = "sqlite:" + crashed
	Want(t, `1 [{"n":1}]`, d.with("").do("query", `SELECT n FROM ledger`))
}

func TestSQLiteFileIsNeverCreated(t *testing.T) {
	d := newTarget(t, "", `PRAGMA journal_mode = WAL;`+ledger)
	Want(t, "1 [] 1", d.do("exec", insert), d.ledger())
	d.url += ".missing"
	d.with("")
	for _, verb := range []string{"query", "exec"} {
		Want(t, "not_sent: the database's file does not exist", d.do(verb, `SELECT 1`))
	}
	_, err := os.Stat(d.path())
	Want(t, "true", os.IsNotExist(err))
	Check(t, os.WriteFile(d.path(), []byte(strings.Repeat("a letter\n", 100)), 0o600))
	Want(t, "not_sent: file is not a database", d.do("exec", insert))
}
