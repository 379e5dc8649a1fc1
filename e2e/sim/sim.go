// Package sim is a deterministic simulator. It runs the real kernel, store and engine on a fake clock and network,
// and injects crashes, lost commits, clock steps and late packets. One run is a history, and depends only on its
// seed. The outcome is checked against the target's ledger, never against what Doorsill reports.
//
// Start with [Simulator.Run] in history.go. The other files are:
//
//	timeline.go   runs one goroutine at a time, and injects crashes and database faults
//	scheduler.go  steps each replica's scheduler
//	actors.go     what agents and people do; worker.go has the workers
//	release.go    the contracts under test
//	target.go     the bank and its ledger; service.go has a second target
//	network.go    the connector, with network faults
//	clock.go      steps of the database's clock
//	loss.go       failovers and restores that lose commits
//	oracle.go     the checks of each send and reply; observer.go has those of each commit
//	audit.go      the checks at the end of a history
//
// A violation's message starts with the number of the promise in ARCHITECTURE.md that it breaks, such as P3. The
// simulator must run inside a testing/synctest bubble, which provides its clock.
package sim

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// faultPeriod is how long faults are injected at the start of a history.
	faultPeriod = 6 * time.Second
	// recoveryPeriod is how long the engine then has to close or escalate every intent.
	recoveryPeriod = 2 * time.Minute

	databaseFile = "sim.db"
)

// Simulator runs histories one after another, on one database that it empties between them.
type Simulator struct {
	folder   string
	database *store.Store
	tables   []string
	raw      *sql.DB
	releases map[variant]*release.Release
	keys     signing.Keys
	history  *history
}

// New returns a simulator that keeps its files in the given folder.
func New(ctx context.Context, folder string) (s *Simulator, err error) {
	s = &Simulator{folder: folder, releases: map[variant]*release.Release{}, keys: signing.Keys(nil).Rotated()}
	path := filepath.Join(folder, databaseFile)
	if s.database, err = store.Open(ctx, path); err != nil {
		return nil, err
	}
	s.database.SetObserver(func(e kernel.Event) { s.history.observe(e) })
	if s.raw, err = sql.Open("sqlite3", path); err != nil {
		return nil, err
	}
	s.raw.SetMaxOpenConns(1) // temporary tables belong to one connection
	const query = `SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('migrations', 'sqlite_sequence')`
	var names string
	if err := s.raw.QueryRowContext(ctx, query).Scan(&names); err != nil {
		return nil, err
	}
	s.tables = strings.Split(names, ",")
	return s, s.eachTable(ctx, "CREATE TEMP TABLE saved_@ AS SELECT * FROM @;")
}

// eachTable runs the statements once for each table, with @ replaced by the table's name, in one transaction.
func (s *Simulator) eachTable(ctx context.Context, statements string) error {
	var all strings.Builder
	for _, table := range s.tables {
		all.WriteString(strings.ReplaceAll(statements, "@", table))
	}
	_, err := s.raw.ExecContext(ctx, "BEGIN;"+all.String()+"COMMIT")
	return err
}

func (s *Simulator) signingKeys() signing.Keys { return s.keys }

// Close closes the database.
func (s *Simulator) Close() error { return errors.Join(s.raw.Close(), s.database.Close()) }

// Result is the outcome of one history.
type Result struct {
	// Violations describes each broken promise.
	Violations []string
	// Trace is a log of the history's steps.
	Trace []string
	// Counts says how often each state, fault and known limit occurred.
	Counts map[string]int
	// Export is the exported record, and Options can load the releases in it.
	Export  []byte
	Options release.Options
}
