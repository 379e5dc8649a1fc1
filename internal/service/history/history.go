// Package history notices that the database has lost commits, as after a failover to a standby that lagged, a
// restore, or a copy of the data folder. It then halts sending before the next gate. It decides nothing of any intent.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// checkInterval is the time between two heartbeats, and between two saves of the journal.
const checkInterval = time.Second

// Monitor watches the database of one process. Only [Monitor.Ready] and [Monitor.CheckFiles] may be called beside its other methods.
type Monitor struct {
	// ConfirmWithin is how long after a failover the other replicas have to confirm that their commits survived.
	ConfirmWithin time.Duration

	deployment *active.Releases
	store      *store.Store
	// database is its URL or its path. File is the SQLite file, and replaced says that it no longer is the one at that path.
	database string
	file     osfile.ID
	replaced atomic.Bool

	// journalPath is where the journal is, and copied says that it was a copy at the start.
	journalPath string
	journal     journal
	copied      bool
	// saving guards what was last written there, and that file's time.
	saving    sync.Mutex
	savedText []byte
	savedAt   time.Time

	// replica is the data folder's id, and beat the last heartbeat of this process that was acknowledged.
	replica       string
	lastHeartbeat time.Time
	// started says that the first check has ended, and lastEvent is the time of the newest event before that.
	started   bool
	lastEvent time.Time
	// waitingSince is since when it has waited for the other replicas, or nil.
	waitingSince atomic.Pointer[time.Time]
}

// Open reads the journal of a data folder, and must come before anything is written. Database is the PostgreSQL
// URL or the SQLite file that the deployment's store has open. It refuses one that a mistake may have left incomplete.
func Open(ctx context.Context, d *active.Releases, folder, database string) (*Monitor, error) {
	m := &Monitor{ConfirmWithin: 30 * time.Second, deployment: d, store: d.Store, database: database, journalPath: filepath.Join(folder, JournalFile)}
	err := d.Store.Read(ctx, func(tx *store.ReadTx) (err error) {
		m.lastEvent, err = tx.LastEventTime()
		if err != nil {
			return err
		}
		return m.loadJournal(tx, database)
	})
	if err != nil {
		return m, err
	}
	if !d.Store.IsShared() {
		m.file, err = osfile.Identify(database)
		return m, err
	}
	id, err := osfile.Identify(folder) // so that a copy of the folder is another replica
	m.replica = fmt.Sprint(m.journal.Folder, "-", cmp.Or(uint64(id.Born), id.Number))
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
		case <-time.After(checkInterval):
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

// Run checks the database and saves the journal until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var logged string
	for {
		select {
		case <-time.After(checkInterval):
		case <-m.store.VerificationNeeded():
		case <-ctx.Done():
			return
		}
		err := errors.Join(m.CheckFiles(), m.Save())
		if m.store.IsShared() {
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
	if m.store.IsShared() {
		ctx, cancel := context.WithTimeout(ctx, checkInterval)
		defer cancel()
		// If this fails, the journal says the same when this replica is next started.
		_ = m.store.Write(ctx, func(tx *store.WriteTx) error {
			last, err := tx.Heartbeat()
			if err != nil {
				return err
			}
			last.Stopped = true
			tx.PutReplica(m.replica, last)
			return nil
		})
	}
	m.journal.Stopped = true
	_ = m.CheckFiles() // which Save heeds
	return m.Save()
}

// Ready fails from when history may have been lost until a person resumes sending.
func (m *Monitor) Ready(ctx context.Context) error {
	var losses store.Losses
	var verified bool
	err := m.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		_, verified, err = tx.Server()
		if err != nil {
			return err
		}
		losses, err = tx.Losses()
		return err
	})
	switch {
	case err != nil:
		return err
	case losses.Open:
		return kernel.Overloadedf("the database may have lost history, so sending is halted until an operator runs doorsill resume")
	case !verified:
		return kernel.Overloadedf("%v", store.ErrUnverified)
	}
	return nil
}

// Check looks for lost history once, and halts sending if there may be any.
func (m *Monitor) Check(ctx context.Context) error {
	commits := m.store.LatestCommits()
	if !m.started {
		commits = slices.Concat(m.journal.Commits, commits)
	}
	var f checkResult
	err := m.store.WriteUnverified(ctx, func(tx *store.WriteTx) (err error) {
		f, err = m.inspect(tx.ReadTx, commits)
		if err != nil {
			return err
		}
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
	m.lastHeartbeat = f.heartbeat.At
	if f.unconfirmed {
		m.waitingSince.CompareAndSwap(nil, new(time.Now()))
		return nil
	}
	if !f.verified {
		m.store.MarkVerified(f.server, f.found, f.lost)
	}
	m.started = true
	m.journal.Timeline, m.journal.Losses, m.journal.Stopped = f.heartbeat.Timeline, f.losses.Found, false
	m.waitingSince.Store(nil)
	return nil
}
