package store

import (
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
)

// The settings that say where the database was when it was last served from, and who served.
const (
	fileSetting     = "file"
	timelineSetting = "timeline"
	replicaSetting  = "replica:"
)

// LastFile is the SQLite file that this database was last served from, or nil.
func (tx *txn) LastFile() (id *osfile.ID) {
	queueSetting(tx, fileSetting, func(last *osfile.ID) { id = last })
	tx.flush()
	return id
}

// SetLastFile replaces it, and forgets any PostgreSQL server that the database has come from.
func (tx *txn) SetLastFile(id osfile.ID) {
	tx.putSetting(fileSetting, string(canon.Encode(id)))
	tx.exec(`DELETE FROM settings WHERE name = $1 OR name LIKE $2`, timelineSetting, replicaSetting+"%")
}

// Timeline names one line of a PostgreSQL database's history. It stays the same through restarts.
type Timeline struct {
	// ID is PostgreSQL's own, which changes at a promotion and at a recovery to a point in time.
	ID string `json:"id"`
	// Tables changes when the tables are restored from a dump.
	Tables string `json:"tables"`
}

// Replica is the last heartbeat of the process that serves from PostgreSQL with one data folder.
type Replica struct {
	At       time.Time `json:"at"`
	Timeline Timeline  `json:"timeline"`
	// Synchronous says that commits waited for a standby, and Stopped that it has made its last.
	Synchronous bool `json:"synchronous,omitzero"`
	Stopped     bool `json:"stopped,omitzero"`

	// Confirms says that it has found its commits from the last timeline, and Doubts that it cannot know them all.
	Confirms bool `json:"confirms,omitzero"`
	Doubts   bool `json:"doubts,omitzero"`
	// RunningUntil is its last heartbeat on that timeline, if the same process confirms.
	RunningUntil time.Time `json:"running_until,omitzero"`
}

// Heartbeat is that of this process as of now. Aurora has no timelines, and refuses the functions of the write-ahead log.
func (tx *txn) Heartbeat() (r Replica) {
	tx.query(`SELECT CASE WHEN to_regproc('aurora_version') IS NULL THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) ELSE '' END,
		'events'::regclass::oid::text, current_setting('synchronous_standby_names') <> ''`,
		nil, []any{&r.Timeline.ID, &r.Timeline.Tables, &r.Synchronous}, nil)
	r.At = tx.Now()
	return r
}

// ConfirmedTimeline is the last on which the history was known to be whole, or zero.
// In a write, nobody else can change it or the heartbeats.
func (tx *txn) ConfirmedTimeline() (timeline Timeline) {
	tx.lock(timelineSetting)
	queueSetting(tx, timelineSetting, func(t *Timeline) { timeline = *t })
	tx.flush()
	return timeline
}

// ConfirmTimeline replaces it.
func (tx *txn) ConfirmTimeline(t Timeline) { tx.putSetting(timelineSetting, string(canon.Encode(t))) }

// Replicas is the last heartbeat of each replica, by its id.
func (tx *txn) Replicas() map[string]Replica {
	all := map[string]Replica{}
	var name, value string
	tx.query(`SELECT name, value FROM settings WHERE name LIKE $1`, []any{replicaSetting + "%"}, []any{&name, &value}, func() {
		all[strings.TrimPrefix(name, replicaSetting)] = *decode[Replica](tx, []byte(value))
	})
	return all
}

// PutReplica keeps a heartbeat.
func (tx *txn) PutReplica(id string, r Replica) {
	tx.putSetting(replicaSetting+id, string(canon.Encode(r)))
}

// DeleteReplica forgets a process.
func (tx *txn) DeleteReplica(id string) {
	tx.exec(`DELETE FROM settings WHERE name = $1`, replicaSetting+id)
}
