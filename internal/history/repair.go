package history

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// notes is what people and agents read in the halt, before the time after which history may be lost.
var notes = map[cause]string{
	restored:    "the database was restored from a backup of ",
	copied:      "the database is a copy, so it lacks whatever the original has done since ",
	lostCommits: "the database has lost commits, as in a failover to a standby that lagged; what it has goes up to ",
	unconfirmed: "the database has failed over or been restored, and not every replica has confirmed that its commits survived; what it has goes up to ",
}

// repair checks again while no other write runs, and makes the database safe to serve from.
func (m *Monitor) repair(ctx context.Context, commits []store.Commit) (f finding, err error) {
	var note string
	var doubted int
	var kept []store.Revocation
	m.collectRevocations()
	err = m.store.Exclusive(ctx, func(tx *store.Tx) error {
		f = m.inspect(tx, commits)
		if f.cause != "" {
			note, doubted = m.halt(tx, f.cause)
			f.losses++
		}
		kept = m.revokeAgain(tx)
		m.register(tx, f)
		return nil
	})
	if err != nil {
		return f, err
	}
	log := m.deployment.Log
	if f.cause != "" {
		log.Warn("the database may have lost history, and with it effects, approvals and revocations; sending is halted until doorsill resume",
			"cause", note, "intents_put_in_doubt", doubted)
	}
	if revoked := len(m.journal.Revocations) - len(kept); revoked > 0 {
		log.Warn("revocations that the database had lost have been made again", "count", revoked)
	}
	m.journal.Revocations = kept
	return f, nil
}

// halt stops all sending, puts in doubt whatever may have been sent, and ends the approvals that may have been taken back.
func (m *Monitor) halt(tx *store.Tx, why cause) (note string, doubted int) {
	if m.started {
		m.lastEvent = tx.LastRecorded()
	}
	upTo := cmp.Or(tx.BackupMark(), m.lastEvent.UTC().Format(time.RFC3339))
	tx.DeleteBackupMark()
	g := m.deployment.Governing()
	for _, i := range tx.Open() {
		if change := kernel.Restored(i, g.Over(i), tx.Now()); change != nil {
			tx.Apply(change)
			doubted++
		}
	}
	for _, advance := range tx.UsableAdvances() {
		_, _ = tx.Withdraw(advance, kernel.InProcess) // it is usable
	}
	from, _ := time.Parse(time.RFC3339, upTo) // a mark is written so
	tx.AddLoss(from, canon.Keys(g.Active.Notify))
	tx.Record(kernel.Event{Type: evidence.DatabaseRestored, Subject: api.Everything, Data: canon.Object{"cause": string(why), "backup": upTo, "in_doubt": doubted}})
	note = notes[why] + upTo
	deployment.RecordHalt(tx, api.Halt{Connector: api.Everything, By: kernel.InProcess, At: tx.Now(), Note: note})
	return note, doubted
}

// revokeAgain repeats the revocations in the journal that the database lacks, and returns the others.
func (m *Monitor) revokeAgain(tx *store.Tx) (kept []store.Revocation) {
	for _, r := range m.journal.Revocations {
		if tx.Has(r.Commit) {
			kept = append(kept, r)
		} else {
			authority.Authority{Deployment: m.deployment}.RevokeAgain(tx, r)
		}
	}
	return kept
}
