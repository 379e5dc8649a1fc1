package sql_test

import (
	stdsql "database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/sql"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var kind = sql.New(expr.Resume)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	pgtest.Main(m)
}

// target is a new database, with a connector and a separate connection for the test's own use.
type target struct {
	*connectortest.Connector
	t   *testing.T
	db  *stdsql.DB
	url string
	// addr is empty for SQLite.
	addr string
}

const ledger = `CREATE TABLE ledger (n integer NOT NULL CHECK (n > 0), note text UNIQUE);`

func newTarget(t *testing.T, address, schema string) *target {
	t.Helper()
	d := &target{t: t, url: address}
	if address == "" {
		path := filepath.Join(t.TempDir(), "shop #1.db")
		d.url, d.db = "sqlite:"+path, Must(stdsql.Open("sqlite3", path))(t)
	} else {
		d.addr, d.db = Must(url.Parse(address))(t).Host, Must(stdsql.Open("pgx", address))(t)
	}
	t.Cleanup(func() { _ = d.db.Close() })
	d.exec(schema)
	return d.with("")
}

func onPostgres(t *testing.T, schema string) *target { return newTarget(t, pgtest.Database(t), schema) }

func onEach(t *testing.T, schema string, test func(*testing.T, *target)) {
	pgtest.Each(t, func(t *testing.T, address string) { test(t, newTarget(t, address, schema)) })
}

// with reopens the connector with options appended to its url. For PostgreSQL it allows one connection, so that every
// call shares it.
func (d *target) with(options string, settings ...string) *target {
	if d.addr != "" {
		options = "&pool_max_conns=1" + options
	}
	d.Connector = connectortest.Open(d.t, kind, fmt.Sprintf("{url: %q, %s}", d.url+options, strings.Join(settings, ", ")))
	return d
}

// relayed puts a TCP relay between the connector and PostgreSQL.
func (d *target) relayed() *connectortest.Wire {
	wire := connectortest.Relay(d.t, d.addr)
	d.url = strings.Replace(d.url, d.addr, wire.Addr, 1)
	d.with("")
	return wire
}

func (d *target) exec(statement string, args ...any) {
	d.t.Helper()
	Must(d.db.ExecContext(d.t.Context(), statement, args...))(d.t)
}

func (d *target) count(query string) (n int) {
	d.t.Helper()
	Check(d.t, d.db.QueryRowContext(d.t.Context(), query).Scan(&n))
	return n
}

func (d *target) ledger() int { return d.count(`SELECT count(*) FROM ledger`) }

// sleepers counts the statements that are in pg_sleep.
func (d *target) sleepers() int {
	return d.count(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)
}

func await(t *testing.T, holds func() bool) {
	t.Helper()
	connectortest.Await(t, 20*time.Second, "the database", holds) // less than the connector's timeout
}

// do makes a call, and returns a summary of the outcome. The call's other fields are given as JSON without braces.
func (d *target) do(verb, statement string, more ...string) string {
	request := connectortest.Request("{" + strings.Join(more, ",") + "}")
	request[verb] = statement
	return summarize(d.Do(d.t.Context(), request))
}

func summarize(o connector.Outcome) string {
	if o.Delivery != connector.Answered {
		return fmt.Sprint(o.Delivery, ": ", o.Detail)
	}
	if undone, busy := kind.ProvesNoEffect(o.Result); undone {
		return fmt.Sprint(map[bool]string{true: "busy ", false: "refused "}[busy], o.Result["sqlstate"], ": ", o.TargetText())
	}
	return fmt.Sprint(o.Result["rows_affected"], " ", canon.Text(o.Result["body"]))
}

func wantPrefix(t *testing.T, want, got string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %.500s, want %s…", got, want)
	}
}
