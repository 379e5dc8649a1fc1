package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// addIntent is an operation that writes an intent with its event, and then calls end.
func addIntent(id string, end func(*WriteTx) error) func(*WriteTx) error {
	return func(tx *WriteTx) error {
		i := newIntent(id, api.Verified)
		i.Since = tx.Now()
		tx.indexEvent(kernel.Event{Subject: id, Search: &kernel.SearchEntry{}})
		tx.Apply(&kernel.Change{Intent: &i, Events: []kernel.Event{{Subject: id}}})
		return end(tx)
	}
}

func succeed(*WriteTx) error { return nil }

func readNothing(*ReadTx) error { return nil }

// holdWrite keeps a write open until it is released.
func (r testStore) holdWrite() (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	done := make(chan error, 1)
	go func() { done <- r.tryWrite(func(tx *WriteTx) { tx.Now(); close(entered); <-released }) }()
	<-entered
	return func() { close(released); must(r.t, <-done) }
}

// writeGroup has operations gather behind a held write, so that SQLite commits them as one.
func (r testStore) writeGroup(ops ...func(*WriteTx) error) (errs []error) {
	release := r.holdWrite()
	var waits []func() error
	for _, op := range ops {
		waits = append(waits, r.writeAsync(op))
	}
	release()
	for _, wait := range waits {
		errs = append(errs, wait())
	}
	return errs
}

func (r testStore) checkStored(want string) {
	r.t.Helper()
	checkString(r.t, "intents", r.queryStrings(`SELECT id FROM intents ORDER BY id`), want)
	checkString(r.t, "events", r.queryStrings(`SELECT subject FROM events ORDER BY subject`), want)
}

func TestGroupCommitRollsBackOnlyFailedWrites(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		refusal := errors.New("refused")
		signal, stop := r.Watch("refused", "panicked", "broken")
		defer stop()
		errs := r.writeGroup(
			addIntent("a", succeed),
			func(*WriteTx) error { panic("on purpose") }, // before any write, so that SQLite tries to run it again
			addIntent("refused", func(*WriteTx) error { return refusal }),
			addIntent("panicked", func(tx *WriteTx) error { // with rows open
				return tx.query(`SELECT id FROM intents`, nil, []any{new(string)}, func() { panic("on purpose") })
			}),
			addIntent("broken", func(tx *WriteTx) error {
				tx.exec(`INSERT INTO settings (name, value) VALUES ('source', '')`)
				return nil
			}),
			addIntent("b", succeed),
		)
		equal(t, "the successful writes and the refused one", []error{errs[0], errs[2], errs[5]}, []error{nil, refusal, nil})
		checkString(t, "panics reach their own callers", []error{errs[1], errs[3]}, "[panic: on purpose panic: on purpose]")
		equal(t, "a queued statement fails the write", errs[4] != nil, true)
		r.checkStored("[a b]")
		if !r.IsShared() { // where every watcher is woken now and then
			equal(t, "signals", len(signal), 0)
		}
	})
}

func TestFullDiskFailsWholeGroupCommit(t *testing.T) {
	r := openTestStore(t, "")
	r.write(func(tx *WriteTx) {
		tx.exec(fmt.Sprint(`PRAGMA max_page_count = `, mustRead(queryValue[int](tx.ReadTx, `PRAGMA page_count`))+8))
	})
	large := func(tx *WriteTx) error {
		tx.exec(`INSERT INTO releases (digest, source) VALUES ('large', $1)`, make([]byte, 1<<20))
		tx.Record(kernel.Event{Subject: "large"})
		return nil
	}
	for n, err := range r.writeGroup(addIntent("before", succeed), large, addIntent("after", succeed)) {
		if !strings.Contains(fmt.Sprint(err), "full") {
			t.Errorf("operation %d: %v", n, err)
		}
	}
	r.checkStored("[]")
	r.write(func(tx *WriteTx) { tx.exec(`PRAGMA max_page_count = 1000000`) })
	equal(t, "with room again", r.writeGroup(addIntent("a", succeed), large), []error{nil, nil})
	checkString(t, "events", r.queryStrings(`SELECT subject FROM events ORDER BY seq`), "[a large]")
}

func TestStateDoesNotCommitWithoutItsEvent(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.write(func(tx *WriteTx) {
			tx.exec(`CREATE UNIQUE INDEX one_each ON events (subject)`)
			tx.Record(kernel.Event{Subject: "a"})
		})
		equal(t, "refused", r.Write(t.Context(), addIntent("a", succeed)) != nil, true)
		checkString(t, "intents", r.queryStrings(`SELECT id FROM intents`), "[]")
	})
}

func TestEventContentIsStoredWithSaltedDigest(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		e := kernel.Event{Type: evidence.StateRead, Subject: "s", Content: canon.Object{"iban": "GB00"}}
		r.write(func(tx *WriteTx) { tx.Record(e, e) })
		bodies, salts := r.queryStrings(`SELECT body FROM events ORDER BY seq`), r.queryStrings(`SELECT salt FROM events ORDER BY seq`)
		checkString(t, "content", r.queryStrings(`SELECT content FROM events`), `[{"iban":"GB00"} {"iban":"GB00"}]`)
		equal(t, "the salts differ", salts[0] != salts[1], true)
		for n, body := range bodies {
			got, err := evidence.ParseEvent([]byte(body))
			must(t, err)
			equal(t, "data", got.Data, canon.Object{"content": evidence.ContentDigest([evidence.SaltSize]byte([]byte(salts[n])), []byte(`{"iban":"GB00"}`))})
			equal(t, "source", got.Source, r.origin)
		}
	})
}

func TestContextCancelDoesNotInterruptCommit(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		ctx, cancel := context.WithCancel(t.Context())
		must(t, r.Write(ctx, func(tx *WriteTx) error { cancel(); return addIntent("a", succeed)(tx) }))
		equal(t, "a write whose context was already cancelled", r.Write(ctx, addIntent("b", succeed)), context.Canceled)
		r.checkStored("[a]")
	})
}

func TestWritesToOneIntentAreSerialized(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.putIntents(newIntent("a", api.Queued))
		var writers sync.WaitGroup
		for range 30 {
			writers.Go(func() {
				equal(t, "a write", nil, r.tryWrite(func(tx *WriteTx) {
					before := mustRead(tx.Intent("a"))
					after := *before
					after.Key += "x"
					tx.Apply(&kernel.Change{Before: before, Intent: &after})
				}))
			})
		}
		writers.Wait()
		equal(t, "writes kept", len(read(r, func(tx *ReadTx) (*kernel.Intent, error) { return tx.Intent("a") }).Key), 30)
	})
}

func TestWriteQueueIsBounded(t *testing.T) {
	ops := make([]func(*WriteTx) error, maxQueuedWrites+1)
	for n := range ops {
		ops[n] = succeed
	}
	errs := openTestStore(t, "").writeGroup(ops...)
	equal(t, "the last that fits, and the next", errs[maxQueuedWrites-1:], []error{nil, ErrBusy})
}

// Once a revocation or halt has returned, no gate that missed it may still commit.
func TestExclusiveWriteWaitsForRunningWrites(t *testing.T) {
	here := openTestStore(t, pgtest.Database(t))
	there, release, done := openTestStore(t, here.where), here.holdWrite(), make(chan error, 1)
	go func() { done <- there.WriteExclusive(t.Context(), succeed) }()
	for len(done) == 0 && here.queryStrings(`SELECT locktype FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()`) == nil {
	}
	equal(t, "writes that have returned", len(done), 0)
	release()
	must(t, <-done)
}

func TestPanicDuringScanLeavesConnectionsUsable(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		for range 2 * postgresReaders {
			err := panicToError(func() error {
				return r.Read(t.Context(), func(tx *ReadTx) error {
					return tx.query(`SELECT name FROM settings`, nil, []any{new(string)}, func() { panic("on purpose") })
				})
			})
			equal(t, "the error", strings.HasPrefix(fmt.Sprint(err), "panic: on purpose"), true)
		}
	})
}

func TestReloadIfChanged(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		var w IntentSnapshot
		r.putIntents(newIntent("a", api.Queued))
		r.write(func(tx *WriteTx) {
			w = tx.Apply(&kernel.Change{Before: mustRead(tx.Intent("a")), Intent: mustRead(tx.Intent("a"))})
		})
		r.write(func(tx *WriteTx) {
			equal(t, "unchanged, it is not decoded", mustRead(tx.ReloadIfChanged(w)) == w.Intent, true)
		})
		r.putIntents(newIntent("a", api.Stopped))
		r.write(func(tx *WriteTx) { equal(t, "changed", mustRead(tx.ReloadIfChanged(w)).State, api.Stopped) })
	})
}

func TestSQLiteOutOfMemoryIsAnError(t *testing.T) {
	t.Parallel()
	r := openTestStore(t, "")
	err := panicToError(func() error {
		return r.tryWrite(func(tx *WriteTx) {
			tx.putSetting("kept", "yes")
			tx.exec(`SELECT randomblob(900000000)`)
		})
	})
	if err == nil || strings.Contains(err.Error(), "panic") || !strings.Contains(err.Error(), "out of memory") {
		t.Errorf("got %v, want an error about memory", err)
	}
	r.write(func(tx *WriteTx) { equal(t, "the failed write's setting", mustRead(tx.setting("kept")), "") })
}
