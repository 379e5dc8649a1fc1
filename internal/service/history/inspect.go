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
	// cause is empty unless there is a loss that has not been recorded yet.
	cause lossCause
	// server identifies the server that answered. verified is true if an earlier check has already covered it.
	server   string
	verified bool
	// found and lost divide this process's latest commits. Both are empty if the server was already verified.
	found, lost []store.Commit
	losses      store.Losses

	heartbeat store.Replica
	replicas  map[string]store.Replica
	confirmed store.Timeline
	// unconfirmed is true if the timeline has changed, and other replicas have yet to look for their commits.
	unconfirmed bool
}

func (f checkResult) needsRepair() bool { return f.cause != "" || f.lost != nil }

// inspect looks for signs of lost history, and for each of the commits.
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
	lostHeartbeat := registered && own.At.Before(m.lastHeartbeat)
	switch {
	case backupMark != "":
		f.cause = causeBackup
	case (lostHeartbeat || f.lost != nil) && !m.journal.predatesLastLoss(f.losses): // otherwise another replica has already recorded this loss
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

// register stores the identity of the SQLite file or, on PostgreSQL, this replica's heartbeat.
func (m *Monitor) register(tx *store.WriteTx, f checkResult) {
	if m.store.IsShared() {
		m.registerReplica(tx, f)
	} else {
		tx.SetLastFile(m.file)
	}
}
