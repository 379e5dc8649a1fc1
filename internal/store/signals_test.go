package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// WithoutFallback leaves the stores that a test opens with signals alone to wake their watchers.
func WithoutFallback(t *testing.T) {
	usual := lostAfter
	lostAfter = 24 * time.Hour
	t.Cleanup(func() { lostAfter = usual })
}

func receive(t *testing.T, what string, signal <-chan struct{}) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(30 * time.Second):
		t.Fatal("no signal for ", what)
	}
}

func TestSignalsFollowCommits(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		for topic, write := range map[string]func(*Tx){
			"a":                 func(tx *Tx) { _ = add("a", well)(tx) },
			ReadyTopic("bank"):  func(tx *Tx) { tx.ready("bank", far) },
			ErrandTopic("bank"): func(tx *Tx) { tx.AddErrand(Errand{ID: "e", Order: api.WorkOrder{Connector: "bank", NotAfter: far}}) },
			"e":                 func(tx *Tx) { tx.UpdateErrand(&Errand{ID: "e", Outcome: &api.Outcome{}}) },
		} {
			signal, stop := r.Watch(topic)
			r.write(write)
			equal(t, topic, len(signal), 1)
			stop()
		}
		equal(t, "watchers left", len(r.signals.watchers), 0)
	})
}

func TestSignalsCrossReplicasAfterADatabaseRestart(t *testing.T) {
	WithoutFallback(t)
	cluster := pgtest.Start(t)
	here := openRig(t, cluster.Database(t))
	there := openRig(t, here.where)
	for _, id := range []string{"before", "after"} {
		signal, stop := there.Watch(id)
		defer stop()
		if id == "after" {
			must(t, cluster.Crash())
			must(t, cluster.Restart())
			receive(t, "whatever was missed meanwhile", signal)
		}
		must(t, here.Write(t.Context(), add(id, well)))
		receive(t, id, signal)
	}
}

func TestALostSignalOnlyDelays(t *testing.T) {
	WithoutFallback(t)
	lostAfter = time.Millisecond
	signal, stop := openRig(t, pgtest.Database(t)).Watch("never signalled")
	defer stop()
	for range 3 {
		receive(t, "the fallback", signal)
	}
}

func TestTheAlarmRingsAtTheSoonest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alarm, began := &Alarm{moved: make(chan struct{}, 1)}, time.Now()
		alarm.Set(time.Hour)
		time.AfterFunc(time.Second, func() { alarm.Set(time.Minute); alarm.Set(2 * time.Minute) })
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Hour)
		defer cancel()
		prints(t, "it rings", []any{alarm.Wait(ctx), time.Since(began)}, "[true 1m1s]")
		prints(t, "once", []any{alarm.Wait(ctx), time.Since(began)}, "[false 9h0m0s]")
	})
}
