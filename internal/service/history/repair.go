package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
)

// haltNotes has the note of the halt for each cause. It is followed by the time after which history may be lost.
var haltNotes = map[lossCause]string{
	causeBackup:      "the database was restored from a backup of ",
	causeCopy:        "the database is a copy, so it lacks whatever the original has done since ",
	causeLostCommits: "the database has lost commits, as in a failover to a standby that lagged; what it has goes up to ",
	causeUnconfirmed: "the database has failed over or been restored, and not every replica has confirmed that its commits survived; " +
		"what it has goes up to ",
}

// repair checks again in an exclusive write. It then halts sending if there is a new loss, and repeats lost
// revocations.
func (m *Monitor) repair(ctx context.Context, commits []store.Commit) (f checkResult, err error) {
	var note string
	var inDoubt int
	var kept []store.Revocation
	m.collectRevocations()
	err = m.store.WriteExclusive(ctx, func(tx *store.WriteTx) (err error) {
		f, err = m.inspect(tx.ReadTx, commits)
		if err != nil {
			return err
		}
		if f.cause != "" {
			note, inDoubt, err = m.halt(tx, f)
			if err != nil {
				return err
			}
			f.losses, err = tx.Losses()
			if err != nil {
				return err
			}
		}
		kept, err = m.reapplyRevocations(tx)
		if err != nil {
			return err
		}
		m.register(tx, f)
		return nil
	})
	if err != nil {
		return f, err
	}
	log := m.log
	if f.cause != "" {
		log.Warn("the database may have lost history, and with it effects, approvals and revocations; sending is halted until doorsill resume",
			"cause", note, "intents_put_in_doubt", inDoubt)
	}
	if revoked := len(m.journal.Revocations) - len(kept); revoked > 0 {
		log.Warn("revocations that the database had lost have been made again", "count", revoked)
	}
	m.journal.Revocations = kept
	return f, nil
}

// halt records a loss and stops all sending. It puts in doubt each intent that may have been sent, and ends the
// approvals, since their withdrawal may be among what was lost.
func (m *Monitor) halt(tx *store.WriteTx, f checkResult) (note string, inDoubt int, err error) {
	from, err := m.completeUntil(tx.ReadTx, f)
	if err != nil {
		return "", 0, err
	}
	upTo := from.UTC().Format(time.RFC3339)
	tx.DeleteBackupMark()
	snapshot := m.releases.Snapshot()
	open, err := tx.OpenIntents()
	if err != nil {
		return "", 0, err
	}
	for _, i := range open {
		if change := kernel.RecoverAfterLoss(i, snapshot.ForIntent(i), tx.Now()); change != nil {
			tx.Apply(change)
			inDoubt++
		}
	}
	usable, err := tx.UsablePreApprovals()
	if err != nil {
		return "", 0, err
	}
	for _, approval := range usable {
		_, _ = tx.WithdrawPreApproval(approval, kernel.InProcess) // cannot be refused while it is usable
	}
	tx.AddLoss(from, canon.Keys(snapshot.Active.Notify))
	data := canon.Object{"cause": string(f.cause), "backup": upTo, "in_doubt": inDoubt}
	tx.Record(kernel.Event{Type: evidence.DatabaseRestored, Subject: api.Everything, Data: data})
	halts, err := tx.Halts()
	if err != nil {
		return "", 0, err
	}
	note = haltNotes[f.cause] + upTo + describeReplacedHalt(halts)
	engine.RecordHalt(tx, api.Halt{Connector: api.Everything, By: kernel.InProcess, At: tx.Now(), Note: note})
	return note, inDoubt, nil
}

// completeUntil returns a time up to which the database is complete. Its newest event may be later, if other replicas
// have written since the loss, or if an earlier loss is still open.
func (m *Monitor) completeUntil(tx *store.ReadTx, f checkResult) (_ time.Time, err error) {
	bounds := []time.Time{m.lastEvent}
	if m.started {
		bounds[0], err = tx.LastEventTime()
		if err != nil {
			return time.Time{}, err
		}
	}
	backupMark, err := tx.BackupMark()
	if err != nil {
		return time.Time{}, err
	}
	if taken, err := time.Parse(time.RFC3339, backupMark); err == nil {
		bounds[0] = taken
	}
	if own, registered := f.replicas[m.replica]; f.cause == causeLostCommits && registered {
		bounds = append(bounds, own.At)
	} else if f.cause == causeLostCommits && m.store.IsShared() {
		bounds = append(bounds, m.journal.Since)
	}
	if f.losses.Open {
		bounds = append(bounds, f.losses.Last().From)
	}
	return slices.MinFunc(bounds, time.Time.Compare), nil
}

// describeReplacedHalt returns a sentence about a person's earlier halt on all connectors, if there is one. The new
// halt replaces it, so resuming lifts both.
func describeReplacedHalt(halts []api.Halt) string {
	const lead = ". Resuming also lifts an earlier halt by "
	n := slices.IndexFunc(halts, func(h api.Halt) bool { return h.Connector == api.Everything })
	if n < 0 {
		return ""
	}
	h := halts[n]
	if h.By != kernel.InProcess {
		return fmt.Sprintf("%s%s: %s", lead, h.By, cmp.Or(h.Note, "no note"))
	}
	if _, earlier, found := strings.Cut(h.Note, lead); found {
		return lead + earlier
	}
	return ""
}

// reapplyRevocations repeats the revocations in the journal that the database lacks, and returns the others.
func (m *Monitor) reapplyRevocations(tx *store.WriteTx) (kept []store.Revocation, err error) {
	service := auth.New(m.store, m.releases, m.log)
	for _, r := range m.journal.Revocations {
		stored, err := tx.HasCommit(r.Commit)
		if err != nil {
			return nil, err
		}
		if stored {
			kept = append(kept, r)
			continue
		}
		if err := service.ReapplyRevocation(tx, r); err != nil {
			return nil, err
		}
	}
	return kept, nil
}
