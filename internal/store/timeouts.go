package store

import "time"

// timeouts limits every wait for a database. Tests shorten them.
var timeouts = struct {
	// acquire is the wait for a connection of a pool, or for SQLite's writer.
	acquire time.Duration
	// noRoom is the wait for a database that has reached its limit of connections.
	noRoom time.Duration
	// A connection that has been unused for longer than idle must answer a ping within ping.
	idle, ping time.Duration
	// silence is how long PostgreSQL may send and accept nothing while an answer is expected. It does not limit a whole
	// transaction.
	silence time.Duration
	// maintenance replaces silence in a migration, a copy or a change of the data key.
	maintenance time.Duration
	// search replaces silence in a search that may scan the whole record, as that of an erasure does.
	search time.Duration
	// lock is one wait for a lock. A write then terminates stalled holders, and retries.
	lock time.Duration
	// stalled is how long the holder of a lock may keep PostgreSQL waiting, once another write has timed out on that
	// lock.
	stalled time.Duration
	// A readiness check may take up to probe. Its result is reused for probeCache, and it writes once every probeWrite.
	probe, probeCache, probeWrite time.Duration
}{
	acquire: 15 * time.Second, noRoom: 5 * time.Second, idle: time.Second, ping: 2 * time.Second,
	silence: 10 * time.Second, maintenance: 30 * time.Minute, search: 2 * time.Minute,
	lock: 2 * time.Second, stalled: 3 * time.Second,
	probe: 3 * time.Second, probeCache: time.Second, probeWrite: time.Minute,
}

// allowSlow is for a transaction whose single statements, or the pauses between them, grow with the database.
func (tx *ReadTx) allowSlow(timeout time.Duration) { tx.conn.allowSlow(timeout) }
