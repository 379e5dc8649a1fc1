package sql_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestPostgresValuesRoundTrip(t *testing.T) {
	d := onPostgres(t, `CREATE TYPE mood AS ENUM ('calm', 'a,b'); CREATE DOMAIN price AS numeric; CREATE DOMAIN doc AS jsonb; CREATE DOMAIN prices AS price[]`)
	// The database's own format settings must make no difference.
	d.with("&TimeZone=Asia/Kathmandu&DateStyle=German&IntervalStyle=sql_standard&bytea_output=escape&extra_float_digits=-5&client_encoding=LATIN1")
	for _, c := range [][3]string{ // a type, a value in SQL, and the same in JSON
		{"int", `NULL`, `null`},
		{"boolean", `true`, `true`},
		{"smallint", `-3`, `-3`},
		{"bigint", `9223372036854775807`, `9223372036854775807`},
		{"numeric", `123456789012345678901234567890.000000000000000000001`, `123456789012345678901234567890.000000000000000000001`},
		{"numeric(12,2)", `10.50`, `10.5`},
		{"numeric", `1e60`, `1e60`},
		{"numeric", `1e500`, `"1` + strings.Repeat("0", 500) + `"`},
		{"numeric", `'NaN'`, `"NaN"`},
		{"float8", `'-Infinity'`, `"-Infinity"`},
		{"float8", `0.30000000000000004`, `0.30000000000000004`},
		{"real", `0.1`, `0.1`},
		{"text", `U&'\00e9\+01F600'`, `"é😀"`},
		{"text", `'007'`, `"007"`},
		{"uuid", `'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'`, `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`},
		{"timestamptz", `'2026-03-01 10:30:00.000001+01'`, `"2026-03-01T09:30:00.000001Z"`},
		{"timestamptz", `'1900-01-01 00:00:00+00'`, `"1900-01-01T00:00:00Z"`},
		{"timestamptz", `'infinity'`, `"infinity"`},
		{"timestamp", `'2026-03-01 09:30:00'`, `"2026-03-01T09:30:00"`},
		{"date", `'2026-03-01'`, `"2026-03-01"`},
		{"time", `'09:30'`, `"09:30:00"`},
		{"interval", `'1 day 2 hours'`, `"P1DT2H"`},
		{"bytea", `'\x00ff5c'`, `"AP9c"`},
		{"bytea", `''`, `""`},
		{"jsonb", `'{"id": 9007199254740993, "a": [0.1, null]}'`, `{"a":[0.1,null],"id":9007199254740993}`},
		{"json", `'"42"'`, `"42"`},
		{"bigint[]", `ARRAY[9007199254740993, NULL]`, `[9007199254740993,null]`},
		{"int[]", `'{}'`, `[]`},
		{"int[]", `'{{1,2,3},{4,5,6}}'`, `[[1,2,3],[4,5,6]]`},
		{"text[]", `ARRAY['NULL', NULL, '', 'a","b', '\', ' {}']`, `["NULL",null,"","a\",\"b","\\"," {}"]`},
		{"bytea[]", `ARRAY['\x00ff5c'::bytea]`, `["AP9c"]`},
		{"jsonb[]", `ARRAY['[1]', '{"a":"b"}']`, `[[1],{"a":"b"}]`},
		{"mood[]", `'{calm,"a,b"}'`, `["calm","a,b"]`},
		{"doc", `'"text"'`, `"text"`},
		{"prices", `'{0.1}'`, `[0.1]`},
		{"int4range", `'[1,4]'`, `"[1,5)"`},
	} {
		Want(t, `1 [{"read":`+c[2]+`,"same":true}]`, d.do("query",
			fmt.Sprintf(`SELECT (%[2]s)::%[1]s AS read, $1::%[1]s::text IS NOT DISTINCT FROM (%[2]s)::%[1]s::text AS same`, c[0], c[1]), `"params":[`+c[2]+`]`))
	}
	Want(t, `1 [{"a":"{\"a\":1,\"a\":2}","b":{"a":1}}]`, d.do("query", `SELECT '{"a":1,"a":2}'::json AS a, $1::text::jsonb AS b`, `"params":["{\"a\":1}"]`))
	Want(t, "refused 22023: $1 is an array, and takes a list", d.do("query", `SELECT 1 = ANY($1)`, `"params":["{1,2}"]`))
	Want(t, "refused 22023: $1 is bytea, and takes base64", d.do("query", `SELECT $1::bytea`, `"params":["a b"]`))
	wantPrefix(t, "refused 22P02", d.do("query", `SELECT $1::int`, `"params":[1.5]`))
	wantPrefix(t, "refused 22021", d.do("query", `SELECT $1::text`, `"params":["a\u0000b"]`))
}

func TestPostgresKeepsAFunctionFromWritingInARead(t *testing.T) {
	d := onPostgres(t, ledger+`CREATE SEQUENCE numbers;
		CREATE FUNCTION add() RETURNS int LANGUAGE sql AS 'INSERT INTO ledger (n) VALUES (1) RETURNING n';
		CREATE FUNCTION reset_and_add() RETURNS int LANGUAGE plpgsql AS 'BEGIN RESET transaction_read_only; RETURN add(); END';
		CREATE PROCEDURE add_and_commit() LANGUAGE plpgsql AS 'BEGIN PERFORM add(); COMMIT; END'`)
	for statement, want := range map[string]string{
		`WITH a AS (` + insert + ` RETURNING n) SELECT n FROM a`: "refused 25006",
		`SELECT add()`:              "refused 25006",
		`SELECT nextval('numbers')`: "refused 25006",
		`EXPLAIN ANALYZE ` + insert: "refused 25006",
		`SELECT set_config('transaction_read_only', 'off', false), add()`: "refused 25001",
	} {
		wantPrefix(t, want, d.do("query", statement))
	}
	// Some versions allow these two, and the rollback then undoes them.
	d.do("query", `SELECT reset_and_add()`)
	d.do("query", `SELECT lo_create(0)`)
	wantPrefix(t, "refused 2D000", d.do("exec", `CALL add_and_commit()`))
	Want(t, "0 0", d.ledger(), d.count(`SELECT count(*) FROM pg_largeobject_metadata`))
}

func TestPostgresSessionIsResetBetweenCalls(t *testing.T) {
	d := onPostgres(t, ledger)
	const session = `SELECT current_setting('search_path'), to_regclass('pg_temp.ledger') AS shadow,
		(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())`
	before := d.do("query", session)
	for _, c := range [][2]string{
		{"query", `SELECT pg_advisory_lock(1)`},
		{"exec", `SELECT set_config('search_path', 'elsewhere', false)`},
		{"exec", `CREATE TEMP TABLE ledger (n int)`},
	} {
		if got := d.do(c[0], c[1]); !strings.Contains(got, " [") {
			t.Error(got)
		}
		Want(t, before, d.do("query", session))
	}
}

func TestPostgresIsBusyWhenARetryMayWork(t *testing.T) {
	d := onPostgres(t, ledger+insert)
	other := Must(d.db.BeginTx(t.Context(), nil))(t)
	Must(other.Exec(`UPDATE ledger SET n = 5`))(t)
	wantPrefix(t, "busy 55P03", d.with("&lock_timeout=20").do("exec", `UPDATE ledger SET n = n + 1`))
	d.with("&default_transaction_isolation=serializable")
	outcome := Later(func() string { return d.do("exec", `UPDATE ledger SET n = n + 1`) })
	await(t, func() bool {
		return d.count(`SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()`) == 1
	})
	Check(t, other.Commit())
	wantPrefix(t, "busy 40001", Receive(t, outcome))
	Want(t, "5", d.count(`SELECT n FROM ledger`))
}

func TestPostgresUsesShorterOfItsTimeoutAndTheDeadline(t *testing.T) {
	d := onPostgres(t, ledger).with("&statement_timeout=9s", "timeout: 1h")
	Want(t, `1 [{"idle":true,"own":"9s"}]`, d.do("query", `SELECT current_setting('statement_timeout') AS own,
		current_setting('idle_in_transaction_session_timeout')::interval BETWEEN '50 minutes' AND '61 minutes' AS idle`))
}

func TestOnlyALostCommitLeavesDoubt(t *testing.T) {
	d := onPostgres(t, ledger)
	wire := d.relayed()
	for _, mark := range []string{"BEGIN", "INSERT", "a value"} {
		wire.CutAfter(mark)
		wantPrefix(t, "not_sent: the connection closed before an answer", d.do("exec", `INSERT INTO ledger VALUES (1, $1)`, `"params":["a value"]`))
	}
	Want(t, "3 0", wire.Cuts(), d.ledger())
	wire.CutAfter("DISCARD")
	Want(t, "1 [] 1", d.do("exec", insert), d.ledger())
	wire.CutAfter("COMMIT")
	Want(t, "unanswered: the connection closed before an answer, after COMMIT was sent 2", d.do("exec", insert), d.ledger())
}

func TestSessionThatEndsDuringCommitLeavesDoubt(t *testing.T) {
	d := onPostgres(t, ledger+`CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1000); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER waits AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()`)
	for statement, want := range map[string]string{
		insert: "unanswered: the database failed with SQLSTATE 57P01, after COMMIT was sent",
		`INSERT INTO ledger (n) SELECT 1 FROM pg_sleep(1000)`: "busy 57P01",
	} {
		outcome := Later(func() string { return d.do("exec", statement) })
		await(t, func() bool { return d.sleepers() == 1 })
		d.exec(`SELECT pg_terminate_backend(pid, 20000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
		wantPrefix(t, want, Receive(t, outcome))
	}
}

func TestFailedReadHasNoRowsAndNoCount(t *testing.T) {
	o := onPostgres(t, ledger).Do(t.Context(), connectortest.Request(`{"query":"SELECT 1 / (2 - n) FROM generate_series(1, 2) n"}`))
	Want(t, `{"body":null,"ok":false,"sqlstate":"22012","text":"division by zero"}`, canon.Text(o.Result))
}

func TestConnectionThatFailsNamesNoAddress(t *testing.T) {
	d := onPostgres(t, ledger)
	for options, want := range map[string]string{
		"&dbname=none":    "the database does not exist (SQLSTATE 3D000)",
		"&user=nobody":    "the user may not connect (SQLSTATE 28000)",
		"&sslmod=require": "the url has an option that the database does not know (SQLSTATE 42704)",
		"&sslmode=verify-full&sslrootcert=gone.pem": "the files for TLS cannot be read",
		"&sslmode=require":                          "the database does not offer TLS; to connect without it, give sslmode=disable",
		"&password=%5Bredacted%5D":                  "the password was not stored with its release; supply it from the environment or a file",
	} {
		Want(t, "not_sent: "+want, d.with(options).do("exec", insert))
	}
	d.relayed().Close()
	Want(t, "not_sent: connection refused", d.do("exec", insert))
}

// The test cluster asks for no password, so this test fakes a server that does.
func TestThePasswordIsSentAsItWasGiven(t *testing.T) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	for _, settings := range []string{`{url: "postgres://app:a%%40b%%2F+@%s/shop?sslmode=disable"}`, `{url: "postgres://app@%s/shop?sslmode=disable", password: a@b/+}`} {
		c := connectortest.Open(t, kind, fmt.Sprintf(settings, listener.Addr()))
		outcome := Later(func() string { return summarize(c.Do(t.Context(), canon.Object{"exec": insert})) })
		conn := Must(listener.Accept())(t)
		server := pgproto3.NewBackend(conn, conn)
		Must(server.ReceiveStartupMessage())(t)
		server.Send(&pgproto3.AuthenticationCleartextPassword{})
		Check(t, server.Flush())
		Want(t, "&{a@b/+}", Must(server.Receive())(t))
		server.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: "not for app"})
		Check(t, server.Flush())
		Want(t, "not_sent: the password is wrong (SQLSTATE 28P01) <nil>", Receive(t, outcome), conn.Close())
	}
}
