package store

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

func TestClockMonitorDistinguishesStepsFromLatencyAndDrift(t *testing.T) {
	var uptime time.Duration
	m, epoch := &clockMonitor{uptime: func() time.Duration { return uptime }}, time.Unix(1e9, 0)
	const s, ms = time.Second, time.Millisecond
	for _, c := range []struct {
		name                   string
		asked, given, answered time.Duration
		want                   kernel.ClockSteps
		err                    error
	}{
		{name: "the first"},
		{name: "read early in a slow answer", asked: s, given: s, answered: 20 * s},
		{name: "read late in a slow answer", asked: 20 * s, given: 40 * s, answered: 40 * s},
		{name: "drift", asked: 1040 * s, given: 1040*s + 400*ms, answered: 1040 * s},
		{name: "forward", asked: 1041 * s, given: 1141*s + 400*ms, answered: 1041 * s, want: kernel.ClockSteps{Forward: 100 * s}},
		{name: "read before that step", asked: 1040 * s, given: 1040*s + 400*ms, answered: 1042 * s, err: ErrBusy},
		{name: "back", asked: 1043 * s, given: 1113*s + 400*ms, answered: 1043 * s, want: kernel.ClockSteps{Forward: 100 * s, Back: 30 * s}},
	} {
		uptime = c.answered
		clock, _, err := m.sample(epoch.Add(c.given), c.asked)
		if clock.Steps != c.want || !errors.Is(err, c.err) {
			t.Errorf("%s: got %+v, %v", c.name, clock.Steps, err)
		}
	}
}

func TestOpenDetectsBackwardClockStep(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "db")
	for start, want := range []time.Duration{0, time.Hour, 0} {
		s, err := Open(ctx, path)
		if err != nil {
			t.Fatal(err)
		}
		added, err := s.SyncClock(ctx)
		if err != nil || added.Back.Round(10*time.Minute) != want {
			t.Errorf("start %d: got %+v, %v", start, added, err)
		}
		err = s.Write(ctx, func(tx *WriteTx) error {
			tx.exec(`INSERT INTO intents (seq, id, action, grant_id, requestor, consequence, state, since, phase, connector, body)
				VALUES (1, 'a', '', '', '', '', 'queued', $1, 2, '', $2) ON CONFLICT DO NOTHING`, micros(tx.Now().Add(time.Hour)), []byte("{}"))
			return nil
		})
		if err := errors.Join(err, s.Close()); err != nil {
			t.Fatal(err)
		}
	}
}
