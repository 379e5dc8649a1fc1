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
func (m *Monitor) inspect(tx *store.ReadTx, commits []store.Commit) (f checkResult, err error) {
	f.server, f.verified, err = tx.Server()
	if err != nil {
		return f, err
	}
	f.verified = f.verified && m.started
	f.losses, err = tx.Losses()
	if err != nil {
		return f, err
	}
	if m.store.IsShared() {
		err = m.inspectTimeline(tx, &f)
	} else {
		err = m.inspectFile(tx, &f)
	}
	if err != nil || f.verified {
		return f, err
	}
	for _, c := range commits {
		stored, err := tx.HasCommit(c)
		if err != nil {
			return f, err
		}
		if stored {
			f.found = append(f.found, c)
		} else {
			f.lost = append(f.lost, c)
		}
	}
	backupMark, err := tx.BackupMark()
	if err != nil {
		return f, err
	}
	own, registered := f.replicas[m.replica]
	lostBeat := registered && own.At.Before(m.lastHeartbeat)
	switch {
	case backupMark != "":
		f.cause = causeBackup
	case (lostBeat || f.lost != nil) && !m.journal.predatesLastLoss(f.losses): // or else another replica has recorded this loss
		f.cause = causeLostCommits
	}
	f.unconfirmed = f.unconfirmed && f.cause == ""
	return f, nil
}

// inspectFile sets the cause if the SQLite file or the journal is a copy of the one that was last used.
func (m *Monitor) inspectFile(tx *store.ReadTx, f *checkResult) error {
	last, err := tx.LastFile()
	if err != nil {
		return err
	}
	if last != nil && !last.Same(m.file) || m.copied && !m.started {
		f.cause = causeCopy
	}
	return nil
}

// register notes where the database is and, on PostgreSQL, who serves from it.
func (m *Monitor) register(tx *store.WriteTx, f checkResult) {
	if m.store.IsShared() {
		m.registerReplica(tx, f)
	} else {
		tx.SetLastFile(m.file)
	}
}
