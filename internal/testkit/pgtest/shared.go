package pgtest

import (
	"sync"
	"testing"
)

// shared serves the tests of one package, because a cluster takes seconds to make.
var shared struct {
	Cluster
	managed bool
	once    sync.Once
	err     error
}

// Main is the TestMain of a package whose tests call [Database] or [Each].
func Main(m *testing.M) {
	shared.managed = true
	defer shared.remove()
	m.Run()
}

// Database makes an empty database in the package's cluster, and gives its URL.
func Database(t testing.TB) string {
	t.Helper()
	if !shared.managed {
		t.Fatal("call pgtest.Main from TestMain, or nothing will end the cluster")
	}
	bin := programs(t)
	shared.once.Do(func() { shared.bin = bin; shared.err = shared.make() })
	check(t, shared.err)
	return shared.Database(t)
}

// Each runs a test on SQLite, where the URL is empty, and on PostgreSQL.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, Database(t)) })
}
