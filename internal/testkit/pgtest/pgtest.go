// Package pgtest starts throwaway PostgreSQL clusters on loopback, for tests.
package pgtest

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	_ "github.com/jackc/pgx/v5/stdlib" // tests open these databases as "pgx"

	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

// Cluster is one running PostgreSQL.
type Cluster struct {
	folder   string
	port     int
	settings []string
}

// Start starts a cluster that is removed when the test ends. Each setting is NAME=VALUE, as in "fsync=on". By default
// fsync is off, which matters only if the machine crashes.
func Start(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	requirePostgres(t)
	c := &Cluster{settings: settings}
	t.Cleanup(c.remove)
	check(t, c.create())
	return c
}

// StartDurable is [Start] with fsync.
func StartDurable(t testing.TB) *Cluster { t.Helper(); return Start(t, "fsync=on") }

// binFolder returns the folder of PostgreSQL's programs, or "" if it is not installed.
var binFolder = sync.OnceValue(func() string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the PATH
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append([]string{onPath}, found...)
	}
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(found[len(found)-1])
})

func requirePostgres(t testing.TB) {
	t.Helper()
	if binFolder() == "" {
		prerequisite.Missing(t, "this test needs PostgreSQL's initdb")
	}
}

func (c *Cluster) create() (err error) {
	c.folder, err = scratch.Folder("pg")
	if err == nil {
		err = c.run("initdb", "--no-sync", "--auth=trust", "--username=doorsill", "--encoding=UTF8", "--locale=C")
	}
	if err == nil {
		c.port, err = scratch.Port()
	}
	if err != nil {
		return err
	}
	return c.Restart()
}

func (c *Cluster) remove() {
	if c.folder != "" {
		_ = c.Crash()
		_ = os.RemoveAll(c.folder)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *Cluster) run(program string, args ...string) error {
	args = append([]string{"--pgdata", filepath.Join(c.folder, "data")}, args...)
	command := scratch.Command(c.folder, filepath.Join(binFolder(), program), args...)
	if out, err := command.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.folder, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, log[max(len(log)-2000, 0):])
	}
	return nil
}

// Crash ends every process of the cluster at once, with no checkpoint.
func (c *Cluster) Crash() error { return c.run("pg_ctl", "stop", "--mode=immediate") }

// Restart starts the cluster, and returns once it takes connections.
func (c *Cluster) Restart() error {
	defaults := fmt.Sprintf("-c listen_addresses=127.0.0.1 -c port=%d -c unix_socket_directories= -c max_connections=300 -c fsync=off", c.port)
	settings := strings.Join(append([]string{defaults}, c.settings...), " -c ")
	return c.run("pg_ctl", "start", "--wait", "--log", filepath.Join(c.folder, "log"), "--options", settings)
}

// Addr is the cluster's host and port.
func (c *Cluster) Addr() string { return fmt.Sprint("127.0.0.1:", c.port) }

func (c *Cluster) url(database string) string {
	return fmt.Sprintf("postgres://doorsill@%s/%s?sslmode=disable", c.Addr(), database)
}

// At returns a database's URL with another host and port, such as a standby's or a proxy's.
func At(database, addr string) string {
	u, _ := url.Parse(database)
	u.Host = addr
	return u.String()
}

// SQL runs statements in the database postgres. See [Query].
func (c *Cluster) SQL(t testing.TB, statements string) string {
	t.Helper()
	return Query(t, c.url("postgres"), statements)
}

// Query runs statements in the database at a URL, and returns the first value of the last result as text.
func Query(t testing.TB, database, statements string) string {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), database)
	check(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	results, err := conn.Exec(t.Context(), statements).ReadAll()
	check(t, err)
	rows := results[len(results)-1].Rows
	if len(rows) == 0 {
		return ""
	}
	return string(rows[0][0])
}

// Database creates an empty database, and returns its URL.
func (c *Cluster) Database(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:12])
	c.SQL(t, "CREATE DATABASE "+name)
	return c.url(name)
}
