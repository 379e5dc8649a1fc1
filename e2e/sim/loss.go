package sim

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/osfile"
	monitor "github.com/doorsill/doorsill/internal/service/history"
	"github.com/doorsill/doorsill/internal/store"
)

// lossCause is a way for the database to return to an earlier state.
type lossCause string

const (
	// A failover leaves every process running. SQLite has no standby, so the simulator runs the monitor's check at
	// once. On PostgreSQL the store blocks writes until that check has run.
	failover lossCause = "failover"
	// A restore from a backup keeps the data folder, with its journal as it was last saved.
	restore lossCause = "restore"
	// A copy of the whole data folder rolls the journal back too.
	folderCopy lossCause = "copy"
)

// snapshot is a state that the database can be rolled back to. Its rows are in temporary tables.
type snapshot struct {
	commit  int
	at      time.Time
	journal []byte
}

// loss is a range of lost commits, from from (exclusive) to to (inclusive).
type loss struct {
	from, to int
	// journaled is the last commit whose revocations survive in the journal.
	journaled int
	at        time.Time
}

// lossOf returns the loss that includes a commit, or nil.
func (h *history) lossOf(commit int) *loss {
	n := slices.IndexFunc(h.losses, func(l loss) bool { return l.from < commit && commit <= l.to })
	if n < 0 {
		return nil
	}
	return &h.losses[n]
}

// lossAfter reports whether there has been a loss since a commit.
func (h *history) lossAfter(commit int) bool {
	return len(h.losses) > 0 && commit <= h.losses[len(h.losses)-1].to
}

// scheduleLosses schedules one or two losses. The second may roll back to before the first.
func (h *history) scheduleLosses() {
	h.must(os.RemoveAll(h.journalPath()))
	h.forgetCommits()
	h.openMonitor()
	h.must(h.monitor.Check(h.ctx))
	h.saveJournal()
	at := time.Duration(0)
	for n := range pick(h, 1, 1, 1, 2) {
		if n == 0 || h.chance(0.5) {
			at += h.randomDuration(pick(h, 10*time.Millisecond, 50*time.Millisecond, 500*time.Millisecond, 2*time.Second))
			h.after(at, h.takeSnapshot)
		}
		lag := h.randomDuration(pick(h, 300*time.Millisecond, time.Second, 3*time.Second))
		h.after(at+h.randomDuration(lag), h.saveJournal)
		at += lag
		h.scheduleLoss(at)
	}
	if h.chance(0.2) {
		h.after(h.randomDuration(faultPeriod), h.restartAll)
	}
}

func (h *history) scheduleLoss(d time.Duration) {
	why := pick(h, failover, failover, restore, folderCopy)
	h.after(d, func() { h.loseCommits(why) })
}

func (h *history) journalPath() string { return filepath.Join(h.folder, monitor.JournalFile) }

func (h *history) openMonitor() {
	r := h.replicas[0]
	var err error
	h.monitor, err = monitor.Open(h.ctx, r.store, r.releases, discardLog, h.folder, filepath.Join(h.folder, databaseFile))
	h.must(err)
}

func (h *history) saveJournal() {
	h.must(h.monitor.Save())
	h.journalSavedAt = h.commits
}

// forgetCommits clears the store's in-memory list of its commits, as a restart would.
func (h *history) forgetCommits() {
	h.database.MarkVerified("", nil, h.database.LatestCommits())
	h.database.TakeRevocations()
}

func (h *history) takeSnapshot() {
	h.tracef("a snapshot is taken")
	h.must(h.eachTable(h.ctx, "DELETE FROM saved_@; INSERT INTO saved_@ SELECT * FROM @;"))
	journal, err := os.ReadFile(h.journalPath())
	h.must(err)
	h.snapshot = snapshot{h.commits, h.clock.now(), journal}
}

// rewind restores the snapshot. mark adds the traces that a real backup or copy would leave in the database.
func (h *history) rewind(mark func(*store.WriteTx)) {
	h.must(h.eachTable(h.ctx, "DELETE FROM @; INSERT INTO @ SELECT * FROM saved_@;"))
	h.must(h.store.WriteExclusive(h.ctx, func(tx *store.WriteTx) error { mark(tx); return nil }))
}

// loseCommits rolls the database back to the snapshot, while requests are in flight and workers hold leases.
func (h *history) loseCommits(why lossCause) {
	if why == failover && h.oracle.lastEvent <= h.snapshot.commit {
		return // the standby is up to date
	}
	h.tracef("history is lost in a %s", why)
	h.Counts["loss by "+string(why)]++
	l := loss{from: h.snapshot.commit, to: h.commits, at: time.Now()}
	switch why {
	case failover:
		h.saveJournal()
		h.openMonitor()
		h.rewind(func(*store.WriteTx) {})
		l.journaled = h.journalSavedAt
	case restore:
		h.rewind(func(tx *store.WriteTx) { tx.MarkBackup(h.snapshot.at) })
		l.journaled = h.journalSavedAt
	case folderCopy:
		h.rewind(func(tx *store.WriteTx) { tx.SetLastFile(osfile.ID{}) })
		h.must(os.WriteFile(h.journalPath(), h.snapshot.journal, 0o600))
	}
	h.losses = append(h.losses, l)
	h.oracle.halted = true
	if why != failover {
		h.crashAll()
	}
	h.startMonitor()
	h.scheduleRecovery()
}

// restartAll is an ordinary restart, which must need no operator.
func (h *history) restartAll() {
	h.tracef("every replica is restarted")
	h.Counts["ordinary restart"]++
	h.saveJournal()
	h.crashAll()
	h.startMonitor()
}

func (h *history) crashAll() {
	h.forgetCommits()
	for _, r := range h.replicas {
		r.crash()
	}
	h.openMonitor()
}

func (h *history) startMonitor() {
	h.must(h.monitor.Start(h.ctx))
	h.journalSavedAt = h.commits
	ready := h.monitor.Ready(h.ctx) == nil
	if ready == h.oracle.halted {
		h.violatef("the server must be ready unless a loss awaits an operator, but ready is %v and halted is %v", ready, h.oracle.halted)
	}
	h.wakeSchedulers(h.randomDuration(time.Second))
}

// scheduleRecovery schedules what follows a loss: an operator resumes sending, agents repeat their proposals, and
// the controller approves again.
func (h *history) scheduleRecovery() {
	resumeAfter := h.randomDuration(pick(h, 50*time.Millisecond, 50*time.Millisecond, 3*time.Second))
	h.after(resumeAfter, h.resumeUntilDone)
	for _, o := range h.proposed {
		if h.chance(0.4) {
			o.amount = pick(h, amounts...)
		}
		if h.chance(0.7) {
			delay := resumeAfter + h.randomDuration(pick(h, 100*time.Millisecond, 3*time.Second))
			h.propose(delay, pick(h, h.grants...), o.proposal())
		}
	}
	for _, d := range []time.Duration{2 * time.Second, 4 * time.Second} {
		h.after(resumeAfter+d, h.approveWaiting)
	}
}

func (h *history) resumeUntilDone() {
	if !h.oracle.halted || time.Since(h.startedAt) > faultPeriod+recoveryPeriod {
		return
	}
	h.request(time.Millisecond, resume)
	h.after(time.Second, h.resumeUntilDone)
}

func (h *history) approveWaiting() {
	for _, i := range inspect(h, (*store.ReadTx).OpenIntents) {
		if i.State == api.AwaitingApproval && h.chance(0.7) {
			h.request(h.randomDuration(time.Second), func(ctx context.Context, r *replica) { h.approve(ctx, r, i.ID) })
		}
	}
}

// must panics if one of the simulator's own operations fails. No fault is injected into those.
func (h *history) must(err error) {
	if err != nil {
		panic(errors.Join(errors.New(h.Trace[0]), err))
	}
}
