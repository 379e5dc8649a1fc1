package pgtest

import (
	"net"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

// Standby starts an asynchronous standby with the same settings. It replicates from feed,
// which is the cluster's own address or that of a [Proxy] to it. Closing the proxy makes it lag.
func (c *Cluster) Standby(t testing.TB, feed string) *Cluster {
	t.Helper()
	standby := &Cluster{settings: c.settings}
	t.Cleanup(standby.remove)
	host, port, err := net.SplitHostPort(feed)
	check(t, err)
	standby.folder, err = scratch.Folder("pg")
	check(t, err)
	standby.port, err = scratch.Port()
	check(t, err)
	check(t, standby.run("pg_basebackup", "--host", host, "--port", port, "--username=doorsill", "--write-recovery-conf", "--no-sync", "--checkpoint=fast"))
	check(t, standby.Restart())
	return standby
}

// SynchronousStandby is [Cluster.Standby], and returns once each commit waits for the standby.
func (c *Cluster) SynchronousStandby(t testing.TB, feed string) *Cluster {
	t.Helper()
	standby := c.Standby(t, feed)
	c.SQL(t, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	c.SQL(t, `SELECT pg_reload_conf()`)
	c.Await(t, `SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync'`)
	return standby
}

// CatchUp waits until a standby has replayed all that the primary has written.
func (c *Cluster) CatchUp(t testing.TB, primary *Cluster) {
	t.Helper()
	position := primary.SQL(t, `SELECT pg_current_wal_flush_lsn()`)
	c.Await(t, `SELECT pg_last_wal_replay_lsn() >= '`+position+`'`)
}

// Promote makes a standby a primary, and returns once it takes writes.
func (c *Cluster) Promote(t testing.TB) {
	t.Helper()
	check(t, c.run("pg_ctl", "promote", "--wait"))
}

// Await waits until a query in the database postgres gives true.
func (c *Cluster) Await(t testing.TB, query string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); c.SQL(t, query) != "t"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", query)
		}
	}
}
