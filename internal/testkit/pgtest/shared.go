package pgtest

import (
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/parallel"
)

// portVariable is the environment variable in which [Share] passes on its cluster's port.
const portVariable = "DOORSILL_TEST_POSTGRES_PORT"

// shared is the cluster of all tests that need only a database: that of [Share] if there is one,
// and otherwise one for this package.
var shared struct {
	Cluster
	managed bool
	once    sync.Once
	err     error
}

// Share runs a command, such as go test, with one cluster for the tests of all its packages.
func Share(command *exec.Cmd) error {
	cluster := &Cluster{settings: []string{"max_connections=900"}}
	defer cluster.remove()
	if err := cluster.create(); err != nil {
		return err
	}
	command.Env = append(os.Environ(), portVariable+"="+strconv.Itoa(cluster.port))
	return command.Run()
}

// Main is the TestMain of a package whose tests call [Database] or [Each].
func Main(m *testing.M) {
	shared.managed = true
	defer shared.remove()
	m.Run()
}

// MainParallel is [Main] for a package whose tests spend much of their time waiting. By default it runs at least four
// parallel tests at a time, however few cores there are.
func MainParallel(m *testing.M) {
	parallel.AtLeast(4)
	Main(m)
}

// Database creates an empty database in the shared cluster, and returns its URL. Other tests use
// that cluster at the same time, so a test that changes the whole server calls [Start] instead.
func Database(t testing.TB) string {
	t.Helper()
	if !shared.managed {
		t.Fatal("call pgtest.Main from TestMain, or nothing will stop the cluster")
	}
	requirePostgres(t)
	shared.once.Do(func() {
		if port := os.Getenv(portVariable); port != "" {
			shared.port, shared.err = strconv.Atoi(port)
		} else {
			shared.err = shared.create()
		}
	})
	check(t, shared.err)
	return shared.Database(t)
}

// Each runs a test on SQLite, where the URL is empty, and on PostgreSQL.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, Database(t)) })
}
