package history

import "github.com/doorsill/doorsill/internal/store"

// lossCause is why history may have been lost. It is stored in the record.
type lossCause string

const (
	causeBackup      lossCause = "backup"
	causeCopy        lossCause = "copy"
	causeLostCommits lossCause = "lost_commits"
	causeUnconfirmed lossCause = "unconfirmed"
)

// checkResult is the result of one check.
type checkResult struct {
	// cause is empty unless there is a loss that is not on record yet.
	cause lossCause
	// server is the one that answered, and verified says that it had been checked before.
	server   string
	verified bool
	// found and lost are this process's commits, if the server had not.
	found, lost []store.Commit
	losses      store.Losses

	heartbeat store.Replica
	replicas  map[string]store.Replica
	confirmed store.Timeline
	// unconfirmed says that the timeline has changed, and other replicas have yet to look for their commits.
	unconfirmed bool
}

func (f checkResult) needsRepair() bool { return f.cause != "" || f.lost != nil }

// inspect writes nothing.
func (m *Monitor) inspect(tx *store.Tx, commits []store.Commit) checkResult {
	var f checkResult
	f.server, f.verified = tx.Server()
	f.verified, f.losses = f.verified && m.started, tx.Losses()
	if m.store.IsShared() {
		m.inspectTimeline(tx, &f)
	} else if last := tx.LastFile(); last != nil && !last.Same(m.file) || m.copied && !m.started {
		f.cause = causeCopy
	}
	if f.verified {
		return f
	}
	for _, c := range commits {
		if tx.HasCommit(c) {
			f.found = append(f.found, c)
		} else {
			f.lost = append(f.lost, c)
		}
	}
	own, registered := f.replicas[m.replica]
	lostBeat := registered && own.At.Before(m.lastHeartbeat)
	switch {
	case tx.BackupMark() != "":
		f.cause = causeBackup
	case (lostBeat || f.lost != nil) && !m.journal.predatesLastLoss(f.losses): // or else another replica has recorded this loss
		f.cause = causeLostCommits
	}
	f.unconfirmed = f.unconfirmed && f.cause == ""
	return f
}

// register notes where the database is and, on PostgreSQL, who serves from it.
func (m *Monitor) register(tx *store.Tx, f checkResult) {
	if m.store.IsShared() {
		m.registerReplica(tx, f)
	} else {
		tx.SetLastFile(m.file)
	}
}
