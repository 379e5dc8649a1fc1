// Package history notices that the database has lost commits, as after a failover to a standby that lagged, a
// restore, or a copy of the data folder. It then halts sending before the next gate. It decides nothing of any intent.
package history

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/sqlitefile"
	"github.com/doorsill/doorsill/internal/store"
)

// interval is the time between two heartbeats, and between two saves of the journal.
const interval = time.Second

// Monitor watches the database of one process. Only [Monitor.Ready] may be called beside its other methods.
type Monitor struct {
	// ConfirmWithin is how long after a failover the other replicas have to confirm that their commits survived.
	ConfirmWithin time.Duration

	deployment *deployment.Deployment
	store      *store.Store
	file       sqlitefile.ID
	// path is where the journal is, and saved what was last written there.
	path    string
	journal journal
	saved   []byte
	// replica is this process's id, and beat the time of its last heartbeat that was acknowledged.
	replica string
	beat    time.Time
	// started says that the first check has ended, and lastEvent is the time of the newest event before that.
	started   bool
	lastEvent time.Time
	// unconfirmed is since when it has waited for the other replicas, or nil.
	unconfirmed atomic.Pointer[time.Time]
}

// Open reads the journal of a data folder, and must come before anything is written. Database is the PostgreSQL
// URL or the SQLite file that the deployment's store has open. It refuses one that a mistake may have left incomplete.
func Open(ctx context.Context, d *deployment.Deployment, folder, database string) (*Monitor, error) {
	m := &Monitor{ConfirmWithin: 30 * time.Second, deployment: d, store: d.Store, path: filepath.Join(folder, JournalFile), replica: rand.Text()}
	err := d.Store.View(ctx, func(tx *store.Tx) error {
		m.lastEvent = tx.LastRecorded()
		return m.loadJournal(tx, database)
	})
	if err == nil && !d.Store.Shared() {
		m.file, err = sqlitefile.Identify(database)
	}
	return m, err
}

// Start returns once the database is known to be whole, or sending has been halted. It needs an active release.
func (m *Monitor) Start(ctx context.Context) error {
	for {
		if err := m.Check(ctx); err != nil {
			return err
		}
		if m.started {
			break
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// This moves the file's identity out of the write-ahead log, so that a copy of the file alone has it.
	if _, err := m.store.Scrub(ctx); err != nil {
		return err
	}
	return m.Save()
}

// Run checks PostgreSQL and saves the journal until ctx ends. Nothing replaces a SQLite file that is open.
func (m *Monitor) Run(ctx context.Context) {
	var logged string
	for {
		select {
		case <-time.After(interval):
		case <-m.store.Suspect():
		case <-ctx.Done():
			return
		}
		err := m.Save()
		if m.store.Shared() {
			err = errors.Join(err, m.Check(ctx))
		}
		if err == nil {
			logged = ""
		} else if ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			m.deployment.Log.Error("the database cannot be checked for lost history", "error", err)
		}
	}
}

// Stop saves the journal, and tells the other replicas not to wait for this one. It follows the process's last write.
func (m *Monitor) Stop(ctx context.Context) error {
	if !m.started {
		return nil
	}
	if m.store.Shared() {
		ctx, cancel := context.WithTimeout(ctx, interval)
		defer cancel()
		// If this fails, the heartbeat expires.
		_ = m.store.Write(ctx, func(tx *store.Tx) error { tx.DeleteReplica(m.replica); return nil })
	}
	return m.Save()
}

// Ready fails from when history may have been lost until a person resumes sending.
func (m *Monitor) Ready(ctx context.Context) error {
	if m.unconfirmed.Load() != nil {
		return kernel.Deny(kernel.Busy, "the database has failed over, and the replicas are checking it for lost history")
	}
	var losses store.Losses
	err := m.store.Glance(ctx, func(tx *store.Tx) error { losses = tx.Losses(); return nil })
	if err == nil && losses.Open {
		return kernel.Deny(kernel.Busy, "the database may have lost history, so sending is halted until an operator runs doorsill resume")
	}
	return err
}

// Check looks for lost history once, and halts sending if there may be any.
func (m *Monitor) Check(ctx context.Context) error {
	commits := m.store.LatestCommits()
	if !m.started {
		commits = slices.Concat(m.journal.Commits, commits)
	}
	var f finding
	err := m.store.WriteUnverified(ctx, func(tx *store.Tx) error {
		f = m.inspect(tx, commits)
		if !f.needsRepair() {
			m.register(tx, f)
		}
		return nil
	})
	if err == nil && f.needsRepair() {
		f, err = m.repair(ctx, commits)
	}
	if err != nil {
		return err
	}
	m.beat = f.heartbeat.At
	if f.unconfirmed {
		m.unconfirmed.CompareAndSwap(nil, new(time.Now()))
		return nil
	}
	if !f.verified {
		m.store.Verified(f.server, f.found, f.lost)
	}
	m.started, m.journal.Timeline, m.journal.Losses = true, f.heartbeat.Timeline, f.losses
	m.unconfirmed.Store(nil)
	return nil
}
