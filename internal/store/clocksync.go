package store

import (
	"context"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// clockSetting holds the [kernel.ClockSteps] that any process has seen.
const clockSetting = "clock_steps"

// clockSample is a transaction's sample of the clock.
type clockSample struct {
	kernel.Clock
	asked time.Duration // the uptime before the time was last asked for
	taken bool          // Clock is of that asking
}

// WithClock is the same store for a simulated process that starts now. It has its own monotonic clock, and its own count of steps.
func (s *Store) WithClock(monotonic func() time.Time) *Store {
	with := *s
	with.clock = newClockMonitor(monotonic)
	return &with
}

// SetDatabaseClock replaces the system's clock as the time of a SQLite database, for a simulation. No transaction may be under way.
func (s *Store) SetDatabaseClock(clock func() time.Time) {
	e := s.backend.(*sqliteBackend)
	e.clock = clock
	e.last.Store(0)
}

// startSample comes before each request for the database's time.
func (tx *txn) startSample() {
	if m := tx.store.clock; m != nil {
		tx.clock.asked, tx.clock.taken = m.uptime(), false
	}
}

// sampleClock checks the database's time for a step, if that has arrived. It reports whether tx.clock is set.
func (tx *txn) sampleClock() bool {
	m := tx.store.clock
	if m == nil || tx.err != nil || tx.now == nil || *tx.now == 0 {
		return false
	}
	if tx.clock.taken {
		return true
	}
	clock, stepped, err := m.sample(time.UnixMicro(*tx.now).UTC(), tx.clock.asked)
	if stepped {
		tx.store.alarm.Set(0) // whose listener stores it
	}
	if err == nil && !tx.clock.Now.IsZero() && clock.Steps != tx.clock.Steps {
		err = errClockStepped // what it has loaded was adjusted for other steps
	}
	tx.clock.Clock, tx.clock.taken, tx.err = clock, true, err
	return err == nil
}

// clockSteps is the steps up to the transaction's time.
func (tx *txn) clockSteps() kernel.ClockSteps {
	tx.Now()
	return tx.clock.Steps
}

// adjustForClockSteps corrects a record that has just been read for steps of the clock. It does
// nothing unless the time was asked for first, as it is wherever a rule is applied.
func (tx *txn) adjustForClockSteps(record any) {
	switch r := record.(type) {
	case *kernel.Intent:
		if tx.sampleClock() {
			tx.mergeSteps(r.Clock.Steps)
			*r = r.Adjusted(tx.clock.Clock)
		}
	case *kernel.Grant:
		if tx.sampleClock() {
			*r = r.Adjusted(tx.clock.Steps)
		}
	}
}

func (tx *txn) mergeSteps(steps kernel.ClockSteps) {
	if merged := tx.clock.Steps.Max(steps); merged != tx.clock.Steps {
		tx.clock.Steps = merged
		tx.store.clock.merge(merged)
	}
}

// loadSteps takes in the stored count of steps, and returns it.
func (tx *txn) loadSteps() (stored kernel.ClockSteps) {
	tx.queueNow()
	text := tx.setting(clockSetting)
	if !tx.sampleClock() || text == "" {
		return stored
	}
	tx.err = canon.Decode([]byte(text), &stored)
	tx.mergeSteps(stored)
	return stored
}

// initClock takes in the steps from before this process. If an open intent
// is from the future, the clock has been set back by at least that much.
func (tx *txn) initClock() {
	newest := first(queryColumn[int64](tx, `SELECT coalesce(max(since), 0) FROM intents WHERE phase = 2`))
	stored := tx.loadSteps()
	if ahead := time.UnixMicro(newest).Sub(tx.Now()); ahead > ClockTolerance && tx.err == nil {
		tx.mergeSteps(kernel.ClockSteps{Back: stored.Back + ahead})
	}
}

// SyncClock stores the steps of the database's clock that this process has seen, and takes in those that others have.
// It returns the ones that it stored. It costs nothing if it is called again within a second, with no step between.
func (s *Store) SyncClock(ctx context.Context) (added kernel.ClockSteps, err error) {
	if s.clock == nil || !s.clock.isSyncDue() {
		return added, nil
	}
	var stored kernel.ClockSteps
	compare := func(tx *txn) {
		stored = tx.loadSteps()
		added = tx.clock.Steps.Since(stored)
		stored = stored.Max(tx.clock.Steps)
	}
	err = s.txReadNoSnapshot(ctx, func(tx *txn) error { compare(tx); return nil })
	if err == nil && added != (kernel.ClockSteps{}) {
		err = s.txWriteExclusive(ctx, func(tx *txn) error {
			compare(tx)
			tx.putSetting(clockSetting, string(canon.Encode(stored)))
			tx.shiftQueuesBack(added.Back)
			return nil
		})
	}
	if err != nil {
		return kernel.ClockSteps{}, err
	}
	s.clock.markSynced(stored)
	return added, nil
}

// shiftQueuesBack does to the columns that order work what [kernel.Intent.Adjusted] does to each intent as it is read.
func (tx *txn) shiftQueuesBack(by time.Duration) {
	if by == 0 {
		return
	}
	tx.exec(`UPDATE intents SET ready_at = ready_at - $1 WHERE ready_at IS NOT NULL`, by.Microseconds())
	tx.exec(`UPDATE intents SET due_at = due_at - $1 WHERE due_at IS NOT NULL`, by.Microseconds())
	tx.exec(`UPDATE intents SET since = since - $1 WHERE phase > 1`, by.Microseconds())
	tx.exec(`UPDATE places SET since = since - $1 WHERE standing = 1`, by.Microseconds())
	for _, name := range queryColumn[string](tx, `SELECT name FROM settings WHERE name LIKE $1`, notBeforeSetting+"%") {
		until := tx.NotBefore(strings.TrimPrefix(name, notBeforeSetting))
		tx.putSetting(name, until.Add(-by).Format(sortableTime))
	}
	for _, connector := range tx.QueuedConnectors(Ready) {
		tx.signalReady(connector, tx.Now())
	}
}
