// Package pgtest starts throwaway PostgreSQL clusters on loopback, for tests.
package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/doorsill/doorsill/internal/prerequisite"
	"github.com/doorsill/doorsill/internal/scratch"
)

// Cluster is one running PostgreSQL.
type Cluster struct {
	bin, folder string
	port        int
	durable     bool
	databases   atomic.Int64
}

// Start makes a cluster that ends with the test.
// It does without fsync, which only a crash of the machine would show.
func Start(t testing.TB) *Cluster { t.Helper(); return start(t, false) }

// StartDurable is [Start] with fsync, for a benchmark.
func StartDurable(t testing.TB) *Cluster { t.Helper(); return start(t, true) }

func start(t testing.TB, durable bool) *Cluster {
	t.Helper()
	c := &Cluster{bin: programs(t), durable: durable}
	t.Cleanup(c.remove)
	check(t, c.make())
	return c
}

func programs(t testing.TB) (folder string) {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the PATH
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append([]string{onPath}, found...)
	}
	if len(found) == 0 {
		prerequisite.Missing(t, "this test needs PostgreSQL's initdb")
	}
	return filepath.Dir(found[len(found)-1])
}

func (c *Cluster) make() (err error) {
	if c.folder, err = scratch.Folder("pg"); err == nil {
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
		_, _ = c.Crash(), os.RemoveAll(c.folder)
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
	command := scratch.Command(c.folder, filepath.Join(c.bin, program), args...)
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
	settings := fmt.Sprintf("-c listen_addresses=127.0.0.1 -c port=%d -c unix_socket_directories= -c max_connections=300 -c fsync=%t", c.port, c.durable)
	return c.run("pg_ctl", "start", "--wait", "--log", filepath.Join(c.folder, "log"), "--options", settings)
}

func (c *Cluster) url(database string) string {
	return fmt.Sprintf("postgres://doorsill@127.0.0.1:%d/%s?sslmode=disable", c.port, database)
}

// Database makes an empty database, and gives its URL.
func (c *Cluster) Database(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", c.databases.Add(1))
	conn, err := pgx.Connect(t.Context(), c.url("postgres"))
	check(t, err)
	defer func() { _ = conn.Close(t.Context()) }()
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name)
	check(t, err)
	return c.url(name)
}
