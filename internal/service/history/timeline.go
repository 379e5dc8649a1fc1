package history

import (
	"time"

	"github.com/doorsill/doorsill/internal/store"
)

const (
	// heartbeatSlack is how far apart the last heartbeats of two replicas may be if both were running.
	heartbeatSlack = 5 * time.Second
	// goneAfter is how long a replica must have been silent, while another was not, to count as gone.
	goneAfter = time.Minute
	// forgetAfter is how long the heartbeat of a replica that is gone is kept, since it may come back.
	forgetAfter = 30 * 24 * time.Hour
)

// inspectTimeline decides whether the history is complete after a failover, a point-in-time recovery or a restore from
// a dump. A replica can confirm only its own commits, so at least one must confirm, and so must every other that the
// database lists, unless [isExempt] says otherwise.
func (m *Monitor) inspectTimeline(tx *store.ReadTx, f *checkResult) (err error) {
	if f.verified { // a timeline changes only with the server
		f.heartbeat, err = tx.Heartbeat()
		f.confirmed = f.heartbeat.Timeline
		return err
	}
	f.confirmed, err = tx.ConfirmedTimeline()
	if err != nil {
		return err
	}
	f.replicas, err = tx.Replicas()
	if err != nil {
		return err
	}
	f.heartbeat, err = tx.Heartbeat()
	if err != nil {
		return err
	}
	current := f.heartbeat.Timeline
	if f.confirmed == current || f.confirmed == (store.Timeline{}) {
		return nil
	}
	m.fillConfirmation(f)
	answers, silent := []store.Replica{f.heartbeat}, []store.Replica{}
	for id, r := range f.replicas {
		switch {
		case id == m.replica:
		case r.Timeline == current:
			answers = append(answers, r)
		default:
			silent = append(silent, r)
		}
	}
	var confirmed, doubted, required bool
	var runningUntil time.Time
	for _, r := range answers {
		confirmed, doubted = confirmed || r.Confirms, doubted || r.Doubts
		if r.RunningUntil.After(runningUntil) {
			runningUntil = r.RunningUntil
		}
	}
	for _, r := range silent {
		required = required || !isExempt(r, current, runningUntil)
	}
	since := m.waitingSince.Load()
	switch {
	case confirmed && !doubted && !required: // the history is complete
	case !doubted && len(silent) > 0 && (since == nil || time.Since(*since) < m.ConfirmWithin):
		f.unconfirmed = true
	default:
		f.cause = causeUnconfirmed
	}
	return nil
}

// fillConfirmation sets in the heartbeat whether this replica knows all its commits on the previous timeline.
// [Monitor.inspect] checks that the database has them. A process that was killed may have made commits that its journal
// lacks.
func (m *Monitor) fillConfirmation(f *checkResult) {
	own, registered := f.replicas[m.replica]
	h := &f.heartbeat
	if registered && own.Timeline == h.Timeline {
		h.Confirms, h.Doubts, h.RunningUntil = own.Confirms, own.Doubts, own.RunningUntil
		return
	}
	complete := m.started || m.journal.Stopped && !m.copied || own.Synchronous && own.Timeline.Tables == h.Timeline.Tables
	h.Confirms = registered && complete && m.journal.Timeline == f.confirmed
	h.Doubts = registered && !complete
	if h.Confirms && m.started {
		h.RunningUntil = m.lastHeartbeat
	}
}

// isExempt reports whether a silent replica need not confirm. Its stored heartbeat may itself be out of date, so that
// counts only if another replica was running at the time, and has found all of its own later heartbeats.
func isExempt(r store.Replica, current store.Timeline, runningUntil time.Time) bool {
	if runningUntil.Add(heartbeatSlack).Before(r.At) {
		return false
	}
	return r.Stopped || runningUntil.Sub(r.At) > goneAfter || r.Synchronous && r.Timeline.Tables == current.Tables
}

// registerReplica stores the heartbeat. Once the timeline is confirmed or the loss is recorded, it also moves the other
// replicas to that timeline.
func (m *Monitor) registerReplica(tx *store.WriteTx, f checkResult) {
	tx.PutReplica(m.replica, f.heartbeat)
	if f.unconfirmed {
		return
	}
	current := f.heartbeat.Timeline
	if f.confirmed != current {
		tx.ConfirmTimeline(current)
	}
	for id, r := range f.replicas {
		switch {
		case id == m.replica:
		case f.cause != "", f.heartbeat.At.Sub(r.At) > forgetAfter: // a replica that is running registers again
			tx.DeleteReplica(id)
		case r.Timeline != current:
			tx.PutReplica(id, store.Replica{At: r.At, Timeline: current, Synchronous: r.Synchronous, Stopped: r.Stopped})
		}
	}
}
