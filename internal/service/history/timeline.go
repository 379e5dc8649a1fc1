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
	// forgetAfter is how long a replica that is gone is remembered, since it may come back.
	forgetAfter = 30 * 24 * time.Hour
)

// inspectTimeline decides whether a history that has come through a failover, a recovery or a dump is whole.
// A replica can speak only for its own commits, so it takes every one that the database knows of, and at least one.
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
	now := f.heartbeat.Timeline
	if f.confirmed == now || f.confirmed == (store.Timeline{}) {
		return nil
	}
	m.fillConfirmation(f)
	answers, silent := []store.Replica{f.heartbeat}, []store.Replica{}
	for id, r := range f.replicas {
		switch {
		case id == m.replica:
		case r.Timeline == now:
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
		required = required || !isExcused(r, now, runningUntil)
	}
	since := m.waitingSince.Load()
	switch {
	case confirmed && !doubted && !required:
	case !doubted && len(silent) > 0 && (since == nil || time.Since(*since) < m.ConfirmWithin):
		f.unconfirmed = true
	default:
		f.cause = causeUnconfirmed
	}
	return nil
}

// fillConfirmation says in the heartbeat what this replica knows of its commits on the last timeline. That
// it finds them is checked apart. A process that was killed may have made some that its journal lacks.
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

// isExcused reports whether a silent replica need not answer. What the database says of it may itself be out of date,
// so that counts only if another replica was running at the time, and has found all of its own heartbeats since.
func isExcused(r store.Replica, now store.Timeline, runningUntil time.Time) bool {
	if runningUntil.Add(heartbeatSlack).Before(r.At) {
		return false
	}
	return r.Stopped || runningUntil.Sub(r.At) > goneAfter || r.Synchronous && r.Timeline.Tables == now.Tables
}

// registerReplica writes the heartbeat. Once the timeline is settled, it brings the other replicas over to it.
func (m *Monitor) registerReplica(tx *store.WriteTx, f checkResult) {
	tx.PutReplica(m.replica, f.heartbeat)
	if f.unconfirmed {
		return
	}
	now := f.heartbeat.Timeline
	if f.confirmed != now {
		tx.ConfirmTimeline(now)
	}
	for id, r := range f.replicas {
		switch {
		case id == m.replica:
		case f.cause != "", f.heartbeat.At.Sub(r.At) > forgetAfter: // one that runs registers again
			tx.DeleteReplica(id)
		case r.Timeline != now:
			tx.PutReplica(id, store.Replica{At: r.At, Timeline: now, Synchronous: r.Synchronous, Stopped: r.Stopped})
		}
	}
}
