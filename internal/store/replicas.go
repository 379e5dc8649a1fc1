package store

import (
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

// These settings say where the database was when it was last used, and which replicas used it. They are how a copy, a
// restore or a failover is detected.
const (
	fileSetting     = "file"
	timelineSetting = "timeline"
	replicaSetting  = "replica:"
)

// LastFile identifies the SQLite file in which a server last used this database. It is nil if none has.
func (tx *ReadTx) LastFile() (*osfile.ID, error) { return jsonSetting[*osfile.ID](tx, fileSetting) }

// SetLastFile stores the identity of the SQLite file. It deletes the timeline and the replicas, which are left over if
// the database was copied from PostgreSQL.
func (tx *WriteTx) SetLastFile(id osfile.ID) {
	tx.putJSONSetting(fileSetting, id)
	tx.exec(`DELETE FROM settings WHERE name = $1 OR name LIKE $2`, timelineSetting, replicaSetting+"%")
}

// Timeline identifies one line of a PostgreSQL database's history. A restart does not change it.
type Timeline struct {
	// ID is PostgreSQL's timeline id, which changes at a promotion and at a point-in-time recovery.
	ID string `json:"id"`
	// Tables changes when the tables are restored from a dump.
	Tables string `json:"tables"`
}

// Replica is the last heartbeat of a server that uses PostgreSQL. There is one for each data folder.
type Replica struct {
	At       time.Time `json:"at"`
	Timeline Timeline  `json:"timeline"`
	// Synchronous is true if commits waited for a standby. Stopped is true if the replica has made its last commit.
	Synchronous bool `json:"synchronous,omitzero"`
	Stopped     bool `json:"stopped,omitzero"`

	// Confirms is true if the replica has found all its commits from the previous timeline. Doubts is true if it cannot
	// know all of them.
	Confirms bool `json:"confirms,omitzero"`
	Doubts   bool `json:"doubts,omitzero"`
	// RunningUntil is its last heartbeat on the previous timeline, if the same process confirms.
	RunningUntil time.Time `json:"running_until,omitzero"`
}

// Heartbeat returns a new heartbeat, without storing it. It works only on PostgreSQL. On Aurora, which has no timelines
// and refuses the write-ahead log functions, the timeline's ID is empty.
func (tx *ReadTx) Heartbeat() (r Replica, err error) {
	err = tx.query(`SELECT CASE WHEN to_regproc('aurora_version') IS NULL THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) ELSE '' END,
		'events'::regclass::oid::text, current_setting('synchronous_standby_names') <> ''`,
		nil, []any{&r.Timeline.ID, &r.Timeline.Tables, &r.Synchronous}, nil)
	r.At = tx.Now()
	return r, tx.result(err)
}

// ConfirmedTimeline returns the last timeline on which the history was known to be complete, or the zero value. It locks
// that setting, so that replicas check a new timeline one at a time.
func (tx *ReadTx) ConfirmedTimeline() (Timeline, error) {
	tx.lock(timelineSetting)
	return jsonSetting[Timeline](tx, timelineSetting)
}

// ConfirmTimeline replaces the confirmed timeline. Lock it first, with [ReadTx.ConfirmedTimeline].
func (tx *WriteTx) ConfirmTimeline(t Timeline) { tx.putJSONSetting(timelineSetting, t) }

// Replicas returns the last heartbeat of each replica, by its id.
func (tx *ReadTx) Replicas() (map[string]Replica, error) {
	all := map[string]Replica{}
	var name, value string
	err := tx.query(`SELECT name, value FROM settings WHERE name LIKE $1`, []any{replicaSetting + "%"}, []any{&name, &value}, func() {
		all[strings.TrimPrefix(name, replicaSetting)] = *decode[Replica](tx, []byte(value))
	})
	return all, err
}

// PutReplica stores a replica's heartbeat.
func (tx *WriteTx) PutReplica(id string, r Replica) { tx.putJSONSetting(replicaSetting+id, r) }

// DeleteReplica deletes a replica's heartbeat, so that nobody waits for it to confirm a timeline.
func (tx *WriteTx) DeleteReplica(id string) { tx.deleteSetting(replicaSetting + id) }
