package store

import (
	"context"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

// clockSetting holds the [kernel.ClockSteps] that any process has seen.
const clockSetting = "clock_steps"

// clockSample is a transaction's sample of the database's clock.
type clockSample struct {
	kernel.Clock
	requestedAt time.Duration // the uptime just before the time was last requested
	taken       bool          // Clock holds the answer to that request
}

// WithClock returns a view of the same store for a simulated process that starts now. It has its own monotonic clock
// and its own count of steps.
func (s *Store) WithClock(monotonic func() time.Time) *Store {
	view := *s
	view.clock = newClockMonitor(monotonic)
	return &view
}

// SetDatabaseClock replaces the system clock as the time of a SQLite database, for a simulation. No transaction may be
// running.
func (s *Store) SetDatabaseClock(clock func() time.Time) {
	b := s.backend.(*sqliteBackend)
	b.clock = clock
	b.lastTime.Store(0)
}

// startSample must be called before each request for the database's time.
func (tx *ReadTx) startSample() {
	if m := tx.store.clock; m != nil {
		tx.clock.requestedAt, tx.clock.taken = m.uptime(), false
	}
}

// sampleClock checks the database's time for a step, if the time has arrived. Afterwards tx.clock.taken says whether
// tx.clock is set.
func (tx *ReadTx) sampleClock() {
	m := tx.store.clock
	if m == nil || tx.err != nil || tx.now == nil || *tx.now == 0 || tx.clock.taken {
		return
	}
	clock, stepped, err := m.sample(time.UnixMicro(*tx.now).UTC(), tx.clock.requestedAt)
	if stepped {
		tx.store.alarm.Set(0) // the scheduler then calls SyncClock
	}
	if err == nil && !tx.clock.Now.IsZero() && clock.Steps != tx.clock.Steps {
		err = errClockStepped // the records that were loaded so far were adjusted for other steps
	}
	tx.clock.Clock, tx.clock.taken, tx.err = clock, true, err
}

// hasClock reports whether tx.clock holds a valid sample of the transaction's current time.
func (tx *ReadTx) hasClock() bool {
	tx.sampleClock()
	return tx.err == nil && tx.clock.taken && *tx.now != 0
}

// clockSteps returns the steps up to the transaction's time.
func (tx *ReadTx) clockSteps() kernel.ClockSteps {
	tx.Now()
	return tx.clock.Steps
}

// adjustForClockSteps corrects a record that has just been read for steps of the clock. It does nothing unless the time
// was requested first, which every read does whose result is given to a rule.
func (tx *ReadTx) adjustForClockSteps(record any) {
	switch r := record.(type) {
	case *kernel.Intent:
		if tx.hasClock() {
			tx.mergeSteps(r.Clock.Steps)
			*r = r.Adjusted(tx.clock.Clock)
		}
	case *kernel.Grant:
		if tx.hasClock() {
			*r = r.Adjusted(tx.clock.Steps)
		}
	}
}

func (tx *ReadTx) mergeSteps(steps kernel.ClockSteps) {
	if merged := tx.clock.Steps.Max(steps); merged != tx.clock.Steps {
		tx.clock.Steps = merged
		tx.store.clock.merge(merged)
	}
}

// loadSteps returns the stored count of steps, and merges it into this process's count.
func (tx *ReadTx) loadSteps() (kernel.ClockSteps, error) {
	tx.queueNow()
	stored, err := jsonSetting[kernel.ClockSteps](tx, clockSetting)
	if tx.hasClock() {
		tx.mergeSteps(stored)
	}
	return stored, tx.result(err)
}

// initClock loads the steps from before this process started. If an open intent is dated in the future, the clock has
// been set back by at least that much.
func (tx *ReadTx) initClock() error {
	newest, err := queryValue[int64](tx, `SELECT coalesce(max(since), 0) FROM intents WHERE phase = 2`)
	if err != nil {
		return err
	}
	stored, err := tx.loadSteps()
	if err != nil {
		return err
	}
	if ahead := time.UnixMicro(newest).Sub(tx.Now()); ahead > ClockTolerance {
		tx.mergeSteps(kernel.ClockSteps{Back: stored.Back + ahead})
	}
	return nil
}

// SyncClock stores the steps of the database's clock that this process has seen, and loads those that others have seen.
// It returns the steps that it stored. Call it whenever the alarm fires: a repeat within a second makes no query,
// unless there has been a step.
func (s *Store) SyncClock(ctx context.Context) (added kernel.ClockSteps, err error) {
	if s.clock == nil || !s.clock.isSyncDue() {
		return added, nil
	}
	var merged kernel.ClockSteps
	compare := func(tx *ReadTx) error {
		stored, err := tx.loadSteps()
		if err != nil {
			return err
		}
		added = tx.clock.Steps.Since(stored)
		merged = stored.Max(tx.clock.Steps)
		return nil
	}
	err = s.ReadNoSnapshot(ctx, compare)
	if err == nil && added != (kernel.ClockSteps{}) {
		err = s.WriteExclusive(ctx, func(tx *WriteTx) error {
			if err := compare(tx.ReadTx); err != nil {
				return err
			}
			tx.putJSONSetting(clockSetting, merged)
			return tx.shiftQueuesBack(added.Back)
		})
	}
	if err != nil {
		return kernel.ClockSteps{}, err
	}
	s.clock.markSynced(merged)
	return added, nil
}

// shiftQueuesBack corrects the columns that order work, as [kernel.Intent.Adjusted] corrects each intent that is read.
func (tx *WriteTx) shiftQueuesBack(by time.Duration) error {
	if by == 0 {
		return nil
	}
	tx.exec(`UPDATE intents SET ready_at = ready_at - $1 WHERE ready_at IS NOT NULL`, by.Microseconds())
	tx.exec(`UPDATE intents SET due_at = due_at - $1 WHERE due_at IS NOT NULL`, by.Microseconds())
	tx.exec(`UPDATE intents SET since = since - $1 WHERE phase > 1`, by.Microseconds())
	tx.exec(`UPDATE places SET since = since - $1 WHERE standing = 1`, by.Microseconds())
	names, err := queryColumn[string](tx.ReadTx, `SELECT name FROM settings WHERE name LIKE $1`, notBeforeSetting+"%")
	if err != nil {
		return err
	}
	for _, name := range names {
		until, err := tx.NotBefore(strings.TrimPrefix(name, notBeforeSetting))
		if err != nil {
			return err
		}
		tx.putSetting(name, until.Add(-by).Format(sortableTime))
	}
	tx.signalAllReady()
	return nil
}
