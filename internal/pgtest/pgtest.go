// Package pgtest starts throwaway PostgreSQL clusters on loopback, for tests.
package pgtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/doorsill/doorsill/internal/prerequisite"
)

// Cluster is one running PostgreSQL.
type Cluster struct {
	bin, folder string
	port        int
	databases   atomic.Int64
}

// Start makes a cluster that ends with the test.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{bin: programs(t)}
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
	// t.TempDir is closed to the user that the cluster may have to run as.
	if c.folder, err = os.MkdirTemp("", "doorsill-pg-"); err == nil && os.Geteuid() == 0 {
		err = exec.Command("chown", "nobody", c.folder).Run()
	}
	if err == nil {
		err = c.run("initdb", "--no-sync", "--auth=trust", "--username=doorsill", "--encoding=UTF8", "--locale=C")
	}
	if err == nil {
		c.port, err = freePort()
	}
	if err != nil {
		return err
	}
	return c.Restart()
}

// freePort stays below the ports that systems hand out, since any socket may be
// given one of those while the cluster is down.
func freePort() (port int, err error) {
	for range 100 {
		var listener net.Listener
		port = 20000 + rand.N(10000)
		if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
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
	argv := append([]string{filepath.Join(c.bin, program), "--pgdata", filepath.Join(c.folder, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		argv = append([]string{"runuser", "-u", "nobody", "--"}, argv...)
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = c.folder
	if out, err := command.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.folder, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, log[max(len(log)-2000, 0):])
	}
	return nil
}

// Crash ends every process of the cluster at once, with no checkpoint.
func (c *Cluster) Crash() error { return c.run("pg_ctl", "stop", "--mode=immediate") }

// Restart starts the cluster, and returns once it takes connections. It does
// without fsync, which only a crash of the machine would show, so it is no place for a benchmark.
func (c *Cluster) Restart() error {
	settings := fmt.Sprintf("-c listen_addresses=127.0.0.1 -c port=%d -c unix_socket_directories= -c max_connections=300 -c fsync=off", c.port)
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
