package history

import (
	"time"

	"github.com/doorsill/doorsill/internal/store"
)

// forgetAfter is how long a replica may go without a heartbeat before the others no longer wait for it.
// The commit that forgets it comes after all of its own, so a history that has the one has the others.
const forgetAfter = time.Minute

// cause is why history may have been lost. It is stored in the record.
type cause string

const (
	restored    cause = "backup"
	copied      cause = "copy"
	lostCommits cause = "lost_commits"
	unconfirmed cause = "unconfirmed"
)

// finding is the result of one check.
type finding struct {
	// cause is empty unless there is a loss that is not on record yet.
	cause cause
	// server is the one that answered, and verified says that it had been checked before.
	server   string
	verified bool
	// found and lost are this process's commits, if the server had not.
	found, lost []store.Commit
	// losses is how many are on record.
	losses int

	heartbeat store.Replica
	replicas  map[string]store.Replica
	confirmed store.Timeline
	// unconfirmed says that the timeline has changed, and other replicas have yet to look for their commits.
	unconfirmed bool
}

func (f finding) needsRepair() bool { return f.cause != "" || f.lost != nil }

// inspect writes nothing.
func (m *Monitor) inspect(tx *store.Tx, commits []store.Commit) finding {
	var f finding
	f.server, f.verified = tx.Server()
	f.verified, f.losses = f.verified && m.started, len(tx.Losses().Found)
	if m.store.Shared() {
		m.inspectTimeline(tx, &f)
	} else if last := tx.File(); last != nil && !last.Same(m.file) {
		f.cause = copied
	}
	if f.verified {
		return f
	}
	for _, c := range commits {
		if tx.Has(c) {
			f.found = append(f.found, c)
		} else {
			f.lost = append(f.lost, c)
		}
	}
	own, registered := f.replicas[m.replica]
	lostBeat := registered && own.At.Before(m.beat)
	switch {
	case tx.BackupMark() != "":
		f.cause = restored
	case (lostBeat || f.lost != nil) && f.losses <= m.journal.Losses: // unless another replica has recorded the loss
		f.cause = lostCommits
	}
	f.unconfirmed = f.unconfirmed && f.cause == ""
	return f
}

// inspectTimeline decides whether a history that has come through a failover, a recovery or a dump is whole. A
// process can speak only for its own commits, so it takes one that has served from it, and every other that did.
// A replica whose commits waited for a standby need not answer: it may have gone down with the primary.
func (m *Monitor) inspectTimeline(tx *store.Tx, f *finding) {
	f.confirmed, f.replicas, f.heartbeat = tx.ConfirmedTimeline(), tx.Replicas(), tx.Heartbeat()
	now := f.heartbeat.Timeline
	if f.confirmed == now || f.confirmed == (store.Timeline{}) {
		return
	}
	f.heartbeat.Confirms = m.journal.Timeline == f.confirmed
	confirmed := f.heartbeat.Confirms
	var outstanding, required bool
	for id, r := range f.replicas {
		switch {
		case id == m.replica:
		case r.Timeline == now:
			confirmed = confirmed || r.Confirms
		default:
			outstanding = true
			required = required || !r.Synchronous || r.Timeline.Tables != now.Tables
		}
	}
	since := m.unconfirmed.Load()
	switch {
	case confirmed && !required:
	case outstanding && (since == nil || time.Since(*since) < m.ConfirmWithin):
		f.unconfirmed = true
	default:
		f.cause = unconfirmed
	}
}

// register notes where the database is and, on PostgreSQL, who serves from it.
func (m *Monitor) register(tx *store.Tx, f finding) {
	if !m.store.Shared() {
		tx.SetFile(m.file)
		return
	}
	tx.PutReplica(m.replica, f.heartbeat)
	if f.unconfirmed {
		return
	}
	if f.confirmed != f.heartbeat.Timeline {
		tx.ConfirmTimeline(f.heartbeat.Timeline)
	}
	for id, r := range f.replicas {
		if id != m.replica && (r.Timeline != f.heartbeat.Timeline || f.heartbeat.At.Sub(r.At) > forgetAfter) {
			tx.DeleteReplica(id)
		}
	}
}
