package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// addIntent is an operation that writes an intent with its event, and then ends as it is told.
func addIntent(id string, end func(*txn) error) func(*txn) error {
	return func(tx *txn) error {
		i := newIntent(id, api.Verified)
		i.Since = tx.Now()
		tx.indexEvent(kernel.Event{Subject: id, Search: &kernel.SearchEntry{}})
		tx.Apply(&kernel.Change{Intent: &i, Events: []kernel.Event{{Subject: id}}})
		return end(tx)
	}
}

func succeed(*txn) error { return nil }

// holdWrite keeps a write open until it is released.
func (r testStore) holdWrite() (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	wait := r.txWriteAsync(r.t.Context(), func(tx *txn) error { tx.Now(); close(entered); <-released; return nil })
	<-entered
	return func() { close(released); must(r.t, wait()) }
}

// writeGroup has operations gather behind a held write, so that SQLite commits them as one.
func (r testStore) writeGroup(ops ...func(*txn) error) (errs []error) {
	release := r.holdWrite()
	var waits []func() error
	for _, op := range ops {
		waits = append(waits, r.txWriteAsync(r.t.Context(), op))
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
			addIntent("refused", func(*txn) error { return refusal }),
			addIntent("panicked", func(tx *txn) error { // with rows open
				tx.query(`SELECT id FROM intents`, nil, []any{new(string)}, func() { panic("on purpose") })
				return nil
			}),
			addIntent("broken", func(tx *txn) error { tx.exec(`INSERT INTO settings (name, value) VALUES ('source', '')`); return nil }),
			addIntent("b", succeed),
		)
		equal(t, "the sound and the refused", []error{errs[0], errs[1], errs[4]}, []error{nil, refusal, nil})
		equal(t, "a panic is an error", strings.HasPrefix(fmt.Sprint(errs[2]), "panic: on purpose"), true)
		equal(t, "so is a failure that the operation ignores", errs[3] != nil, true)
		r.checkStored("[a b]")
		if !r.IsShared() { // where every watcher is woken now and then
			equal(t, "signals", len(signal), 0)
		}
	})
}

func TestFullDiskFailsWholeGroupCommit(t *testing.T) {
	r := openTestStore(t, "")
	r.write(func(tx *txn) {
		tx.exec(fmt.Sprint(`PRAGMA max_page_count = `, first(queryColumn[int](tx, `PRAGMA page_count`))+8))
	})
	large := func(tx *txn) error {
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
	r.write(func(tx *txn) { tx.exec(`PRAGMA max_page_count = 1000000`) })
	equal(t, "with room again", r.writeGroup(addIntent("a", succeed), large), []error{nil, nil})
	checkString(t, "events", r.queryStrings(`SELECT subject FROM events ORDER BY seq`), "[a large]")
}

func TestStateDoesNotCommitWithoutItsEvent(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.write(func(tx *txn) {
			tx.exec(`CREATE UNIQUE INDEX one_each ON events (subject)`)
			tx.Record(kernel.Event{Subject: "a"})
		})
		equal(t, "refused", r.txWrite(t.Context(), addIntent("a", succeed)) != nil, true)
		checkString(t, "intents", r.queryStrings(`SELECT id FROM intents`), "[]")
	})
}

func TestEventContentIsStoredWithSaltedDigest(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		e := kernel.Event{Type: evidence.StateRead, Subject: "s", Content: canon.Object{"iban": "GB00"}}
		r.write(func(tx *txn) { tx.Record(e, e) })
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
		must(t, r.txWrite(ctx, func(tx *txn) error { cancel(); return addIntent("a", succeed)(tx) }))
		equal(t, "one that had left already", r.txWrite(ctx, addIntent("b", succeed)), context.Canceled)
		r.checkStored("[a]")
	})
}

func TestWritesToOneIntentAreSerialized(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.putIntents(newIntent("a", api.Queued))
		var writers sync.WaitGroup
		for range 30 {
			writers.Go(func() {
				equal(t, "a write", nil, r.tryWrite(func(tx *txn) {
					before := tx.Intent("a")
					after := *before
					after.Key += "x"
					tx.Apply(&kernel.Change{Before: before, Intent: &after})
				}))
			})
		}
		writers.Wait()
		equal(t, "writes kept", len(read(r, func(tx *txn) string { return tx.Intent("a").Key })), 30)
	})
}

func TestWriteQueueIsBounded(t *testing.T) {
	ops := make([]func(*txn) error, MaxQueuedWrites+1)
	for n := range ops {
		ops[n] = succeed
	}
	errs := openTestStore(t, "").writeGroup(ops...)
	equal(t, "the last that fits, and the next", errs[MaxQueuedWrites-1:], []error{nil, ErrBusy})
}

// Once a revocation or halt has returned, no gate that missed it may still commit.
func TestExclusiveWriteWaitsForRunningWrites(t *testing.T) {
	here := openTestStore(t, pgtest.Database(t))
	there, release, done := openTestStore(t, here.where), here.holdWrite(), make(chan error, 1)
	go func() { done <- there.txWriteExclusive(t.Context(), succeed) }()
	for len(done) == 0 && here.queryStrings(`SELECT locktype FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()`) == nil {
	}
	equal(t, "writes that have returned", len(done), 0)
	release()
	must(t, <-done)
}

func TestPanicDuringScanLeavesConnectionsUsable(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		for range 2 * postgresReaders {
			err := r.txRead(t.Context(), func(tx *txn) error {
				tx.query(`SELECT name FROM settings`, nil, []any{new(string)}, func() { panic("on purpose") })
				return nil
			})
			equal(t, "the error", strings.HasPrefix(fmt.Sprint(err), "panic: on purpose"), true)
		}
	})
}

func TestDelayedWriteIsCanceledOrAwaited(t *testing.T) {
	r := openTestStore(t, "")
	begun, err := r.txWriteAfter(t.Context(), time.Hour, addIntent("withdrawn", succeed))()
	equal(t, "before its time", []any{begun, err}, []any{false, nil})
	entered := make(chan struct{})
	end := r.txWriteAfter(t.Context(), 0, addIntent("kept", func(*txn) error { close(entered); return nil }))
	<-entered
	begun, err = end()
	equal(t, "after it", []any{begun, err}, []any{true, nil})
	r.checkStored("[kept]")
}

func TestReloadIfChanged(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		var w IntentSnapshot
		r.putIntents(newIntent("a", api.Queued))
		r.write(func(tx *txn) { w = tx.Apply(&kernel.Change{Before: tx.Intent("a"), Intent: tx.Intent("a")}) })
		r.write(func(tx *txn) { equal(t, "unchanged, it is not decoded", tx.ReloadIfChanged(w) == w.Intent, true) })
		r.putIntents(newIntent("a", api.Stopped))
		r.write(func(tx *txn) { equal(t, "changed", tx.ReloadIfChanged(w).State, api.Stopped) })
	})
}
