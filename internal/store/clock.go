package store

import (
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

const (
	// ClockTolerance is the largest step of the database's clock that is not detected.
	ClockTolerance = 50 * time.Millisecond
	// driftRatio lets two clocks drift apart by 500 parts in a million, which is the most that NTP slews.
	driftRatio = 2000
)

var errClockStepped error = clockSteppedError{}

// clockSteppedError is handled like [ErrBusy], since the operation changed nothing and can be retried.
type clockSteppedError struct{}

func (clockSteppedError) Error() string { return "the database's clock was set during the transaction" }
func (clockSteppedError) Unwrap() error { return ErrBusy }

// clockMonitor detects steps of the database's clock, by comparing each time that the database gives with this
// process's monotonic clock.
type clockMonitor struct {
	// uptime returns the monotonic time since the monitor was created.
	uptime func() time.Duration

	mu sync.Mutex
	// started is the database's time minus the uptime. It is zero until the first sample.
	started time.Time
	// sampled is the uptime of the last sample, and stepped that of the last sample that showed a step.
	sampled, stepped time.Duration
	steps            kernel.ClockSteps
	// stored is the count of steps that the database had at the uptime synced.
	stored kernel.ClockSteps
	synced time.Duration
}

func newClockMonitor(monotonic func() time.Time) *clockMonitor {
	began := monotonic()
	return &clockMonitor{uptime: func() time.Duration { return monotonic().Sub(began) }, synced: -clockSyncInterval}
}

// clockSyncInterval is how often a busy process compares its count of the steps with the stored one.
const clockSyncInterval = time.Second

// sample checks a time from the database, which was requested at the uptime asked, and reports whether it shows a step.
// A slow answer is not a step, because any time between the request and now is plausible.
func (m *clockMonitor) sample(now time.Time, asked time.Duration) (clock kernel.Clock, stepped bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	answered := m.uptime()
	if m.started.IsZero() {
		m.started = now.Add(-answered)
	}
	given := now.Sub(m.started)
	off := given - min(max(given, asked), answered)
	drift := (answered - m.sampled) / driftRatio
	stepped = off.Abs() > ClockTolerance+drift
	switch {
	case !stepped:
		off = min(max(off, -drift), drift)
	case asked < m.stepped: // it may be from before the step that another transaction has found
		return kernel.Clock{}, false, errClockStepped
	case off > 0:
		m.steps.Forward, m.stepped = m.steps.Forward+off, answered
	default:
		m.steps.Back, m.stepped = m.steps.Back-off, answered
	}
	m.started, m.sampled = m.started.Add(off), answered
	return kernel.Clock{Now: now, Steps: m.steps, Started: m.started}, stepped, nil
}

// merge adds the steps that another process has counted. Take a sample first, or a step that both processes have seen
// is counted twice.
func (m *clockMonitor) merge(steps kernel.ClockSteps) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps = m.steps.Max(steps)
}

// isSyncDue reports whether there are steps to store, or it is time to look for those of other processes.
func (m *clockMonitor) isSyncDue() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.steps != m.stored || m.uptime()-m.synced >= clockSyncInterval
}

func (m *clockMonitor) markSynced(stored kernel.ClockSteps) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stored, m.synced = stored, m.uptime()
}
