package pgtest

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

// With round robin, consecutive transactions run in different server sessions.
const pgBouncerSettings = `[databases]
* = host=%s port=%s user=doorsill
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
logfile = log
auth_type = any
pool_mode = transaction
server_round_robin = 1
`

// PgBouncer starts PgBouncer in transaction mode in front of a database, and returns the URL to connect through it.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	onPath, _ := exec.LookPath("pgbouncer")
	inSbin, _ := exec.LookPath("/usr/sbin/pgbouncer")
	program := cmp.Or(onPath, inSbin)
	if program == "" {
		prerequisite.Missing(t, "this test needs pgbouncer")
	}
	folder, err := scratch.Folder("pgbouncer")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	port, err := scratch.Port()
	check(t, err)
	server, err := url.Parse(database)
	check(t, err)
	settings := fmt.Appendf(nil, pgBouncerSettings, server.Hostname(), server.Port(), port)
	check(t, os.WriteFile(filepath.Join(folder, "pgbouncer.ini"), settings, 0o644)) //nolint:gosec // it runs as another user
	command := scratch.Command(folder, program, "pgbouncer.ini")
	check(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	addr := fmt.Sprint("127.0.0.1:", port)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			_ = conn.Close()
			return At(database, addr)
		}
	}
	log, _ := os.ReadFile(filepath.Join(folder, "log"))
	t.Fatalf("pgbouncer did not start:\n%s", log)
	return ""
}
