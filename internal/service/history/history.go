// Package history detects that the database has lost commits, as after a failover to a lagging standby, a restore, or a
// copy of the data folder. It then halts sending before the next gate, because effects, approvals and revocations may
// be missing from the record. The kernel decides what a loss means for each intent.
//
// Start with [Monitor.Check]. It compares the database with a journal in the data folder (journal.go, inspect.go) and,
// on PostgreSQL, with what the other replicas confirm (timeline.go). repair.go handles a loss.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// checkInterval is the time between two heartbeats, and between two saves of the journal.
const checkInterval = time.Second

// Monitor checks the database for one process. Call [Open], then Start, Run and Stop, in that order. Only
// [Monitor.Ready] and [Monitor.CheckFiles] may be called concurrently with the other methods.
type Monitor struct {
	// ConfirmWithin is how long after a failover the other replicas have to confirm that their commits survived.
	ConfirmWithin time.Duration

	releases *active.Releases
	log      *slog.Logger
	store    *store.Store
	// database is a URL or a path. file identifies the SQLite file that is open, and replaced is set once that file or
	// the journal has been replaced.
	database string
	file     osfile.ID
	replaced atomic.Bool

	// copied is true if the journal was a copy when this process started.
	journalPath string
	journal     journal
	copied      bool
	// saving guards the text that was last written to the journal, and the modification time that was last seen.
	saving    sync.Mutex
	savedText []byte
	savedAt   time.Time

	// replica is this replica's id, which depends on its data folder. lastHeartbeat is the time of its last
	// acknowledged heartbeat.
	replica       string
	lastHeartbeat time.Time
	// started is true once the first check has finished. lastEvent is the time of the newest event before this process
	// wrote any.
	started   bool
	lastEvent time.Time
	// waitingSince is when this replica began to wait for the others to confirm a timeline, or nil.
	waitingSince atomic.Pointer[time.Time]
}

// Open reads the journal of a data folder. Call it before anything is recorded. database is the PostgreSQL URL or the
// SQLite path that the store has open. Open fails if the database looks wrong in a way that an operator can still undo,
// such as a missing -wal file.
func Open(
	ctx context.Context, db *store.Store, releases *active.Releases, log *slog.Logger, folder, database string,
) (*Monitor, error) {
	m := &Monitor{
		ConfirmWithin: 30 * time.Second, releases: releases, store: db, log: log,
		database: database, journalPath: filepath.Join(folder, JournalFile),
	}
	err := db.Read(ctx, func(tx *store.ReadTx) (err error) {
		m.lastEvent, err = tx.LastEventTime()
		if err != nil {
			return err
		}
		return m.loadJournal(tx)
	})
	if err != nil {
		return m, err
	}
	if !db.IsShared() {
		m.file, err = osfile.Identify(database)
		return m, err
	}
	id, err := osfile.Identify(folder) // so that a copy of the folder is another replica
	m.replica = fmt.Sprint(m.journal.Folder, "-", cmp.Or(uint64(id.Born), id.Number))
	return m, err
}

// Start returns once the database is known to be complete, or sending has been halted. A release must be active. It may
// wait up to ConfirmWithin for other replicas.
func (m *Monitor) Start(ctx context.Context) error {
	for {
		if err := m.Check(ctx); err != nil {
			return err
		}
		if m.started {
			break
		}
		deadline.Sleep(ctx, checkInterval)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	// This moves the file's identity from the write-ahead log into the file, so that a copy of only that file is
	// detected.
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
			m.log.Error("the database cannot be checked for lost history", "error", err)
		}
	}
}

// Stop saves the journal, and tells the other replicas not to wait for this one after a failover. Call it after the
// process's last write.
func (m *Monitor) Stop(ctx context.Context) error {
	if !m.started {
		return nil
	}
	if m.store.IsShared() {
		ctx, cancel := context.WithTimeout(ctx, checkInterval)
		defer cancel()
		// If this fails, the journal gives the same information when this replica next starts.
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
	_ = m.CheckFiles() // if this fails, Save leaves the journal alone
	return m.Save()
}

// Ready returns an error while the database has yet to be checked, and from a detected loss until a person resumes
// sending.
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

// Check looks for lost history once, and halts sending if there may be any. Either way, ordinary writes may then run on
// this server, unless other replicas have yet to confirm its timeline.
func (m *Monitor) Check(ctx context.Context) error {
	commits := m.store.LatestCommits()
	if !m.started {
		commits = slices.Concat(m.journal.Commits, commits)
	}
	var f checkResult
	err := m.store.WriteUnverified(ctx, func(tx *store.WriteTx) (err error) {
		f, err = m.inspect(tx.ReadTx, commits)
		if err == nil && !f.needsRepair() {
			m.register(tx, f)
		}
		return err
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
