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

// lossCause is how the database comes to be in an earlier state.
type lossCause string

const (
	// A failover leaves every process running. SQLite has no second server, so the monitor's check follows
	// at once, where on PostgreSQL the store holds writes back until it has.
	failover lossCause = "failover"
	// A restore keeps the data folder, with its journal as last saved.
	restore lossCause = "restore"
	// A copy takes the journal back too.
	folderCopy lossCause = "copy"
)

// snapshot is the state that the database can go back to. Its rows are in temporary tables.
type snapshot struct {
	commit  int
	at      time.Time
	journal []byte
}

// loss is the commits after from, up to and with to.
type loss struct {
	from, to int
	// remembered is the last commit whose revocations outlive it in the journal.
	remembered int
	at         time.Time
}

// lossOf is the loss that took a commit, or nil.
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

// scheduleLosses schedules one loss or two. The second may go back to before the first.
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
	var err error
	h.monitor, err = monitor.Open(h.ctx, h.replicas[0].releases, h.folder, filepath.Join(h.folder, databaseFile))
	h.must(err)
}

func (h *history) saveJournal() {
	h.must(h.monitor.Save())
	h.saved = h.commits
}

// forgetCommits drops what the processes hold in memory of their commits.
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

// rewind puts the snapshot back, and marks it as whatever made it would have.
func (h *history) rewind(mark func(*store.WriteTx)) {
	h.must(h.eachTable(h.ctx, "DELETE FROM @; INSERT INTO @ SELECT * FROM saved_@;"))
	h.must(h.store.WriteExclusive(h.ctx, func(tx *store.WriteTx) error { mark(tx); return nil }))
}

// loseCommits takes the database back to the snapshot, while requests are on their way and workers hold leases.
func (h *history) loseCommits(why lossCause) {
	if why == failover && h.oracle.lastEvent <= h.snapshot.commit {
		return // the standby has it all
	}
	h.tracef("history is lost in a %s", why)
	h.Tally["loss by "+string(why)]++
	l := loss{from: h.snapshot.commit, to: h.commits, at: time.Now()}
	switch why {
	case failover:
		h.saveJournal()
		h.openMonitor()
		h.rewind(func(*store.WriteTx) {})
		l.remembered = h.saved
	case restore:
		h.rewind(func(tx *store.WriteTx) { tx.MarkBackup(h.snapshot.at) })
		l.remembered = h.saved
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
	h.Tally["ordinary restart"]++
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
	h.saved = h.commits
	ready := h.monitor.Ready(h.ctx) == nil
	if ready == h.oracle.halted {
		h.violatef("readiness is %v, and whether a loss awaits an operator is %v", ready, h.oracle.halted)
	}
	h.wakeSchedulers(h.randomDuration(time.Second))
}

// scheduleRecovery schedules an operator who resumes, agents who propose again what they had, and approvers who are asked again.
func (h *history) scheduleRecovery() {
	resume := h.randomDuration(pick(h, 50*time.Millisecond, 50*time.Millisecond, 3*time.Second))
	h.after(resume, h.resumeUntilDone)
	for _, o := range h.orders {
		if h.chance(0.4) {
			o.amount = pick(h, amounts...)
		}
		if h.chance(0.7) {
			h.propose(resume+h.randomDuration(pick(h, 100*time.Millisecond, 3*time.Second)), pick(h, h.grants...), o.proposal())
		}
	}
	for _, d := range []time.Duration{2 * time.Second, 4 * time.Second} {
		h.after(resume+d, h.approveWaiting)
	}
}

func (h *history) resumeUntilDone() {
	if !h.oracle.halted || time.Since(h.began) > faultPeriod+recoveryPeriod {
		return
	}
	h.request(time.Millisecond, func(ctx context.Context, r *replica) { _, _ = r.Resume(ctx, admin, api.HaltRequest{}) })
	h.after(time.Second, h.resumeUntilDone)
}

func (h *history) approveWaiting() {
	for _, i := range inspect(h, (*store.ReadTx).OpenIntents) {
		if i.State == api.AwaitingApproval && h.chance(0.7) {
			h.request(h.randomDuration(time.Second), func(ctx context.Context, r *replica) { h.approve(ctx, r, i.ID) })
		}
	}
}

// must is for what the simulator does around the product. No fault strikes that, so it has no cause to fail.
func (h *history) must(err error) {
	if err != nil {
		panic(errors.Join(errors.New(h.Trace[0]), err))
	}
}
