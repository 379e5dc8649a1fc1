package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// DisablePolling makes signals the only way to wake the watchers of the stores that a test opens.
func DisablePolling(t *testing.T) {
	usual := pollInterval
	pollInterval = 24 * time.Hour
	t.Cleanup(func() { pollInterval = usual })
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
	onBothDatabases(t, func(t *testing.T, r testStore) {
		for topic, write := range map[string]func(*WriteTx){
			"a":                func(tx *WriteTx) { _ = addIntent("a", succeed)(tx) },
			ReadyTopic("bank"): func(tx *WriteTx) { tx.signalReady("bank", farFuture) },
			WorkerReadTopic("bank"): func(tx *WriteTx) {
				tx.AddWorkerRead(WorkerRead{ID: "e", Order: api.WorkOrder{Connector: "bank", NotAfter: farFuture}})
			},
			"e": func(tx *WriteTx) { tx.UpdateWorkerRead(&WorkerRead{ID: "e", Outcome: &api.Outcome{}}) },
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
	DisablePolling(t)
	cluster := pgtest.Start(t)
	here := openTestStore(t, cluster.Database(t))
	there := openTestStore(t, here.where)
	for _, id := range []string{"before", "after"} {
		signal, stop := there.Watch(id)
		defer stop()
		if id == "after" {
			must(t, cluster.Crash())
			must(t, cluster.Restart())
			receive(t, "whatever was missed meanwhile", signal)
		}
		must(t, here.Write(t.Context(), addIntent(id, succeed)))
		receive(t, id, signal)
	}
}

func TestPollingCoversLostSignal(t *testing.T) {
	DisablePolling(t)
	pollInterval = time.Millisecond
	signal, stop := openTestStore(t, pgtest.Database(t)).Watch("never signalled")
	defer stop()
	for range 3 {
		receive(t, "the fallback", signal)
	}
}

func TestAlarmFiresAtEarliestTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		alarm, began := &Alarm{changed: make(chan struct{}, 1)}, time.Now()
		alarm.Set(time.Hour)
		time.AfterFunc(time.Second, func() { alarm.Set(time.Minute); alarm.Set(2 * time.Minute) })
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Hour)
		defer cancel()
		checkString(t, "it fires", []any{alarm.Wait(ctx), time.Since(began)}, "[true 1m1s]")
		checkString(t, "once", []any{alarm.Wait(ctx), time.Since(began)}, "[false 9h0m0s]")
	})
}
