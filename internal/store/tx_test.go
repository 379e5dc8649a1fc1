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

// add is an operation that writes an intent with its event, and then ends as it is told.
func add(id string, end func(*Tx) error) func(*Tx) error {
	return func(tx *Tx) error {
		i := intent(id, api.Verified)
		i.Since = tx.Now()
		tx.index(kernel.Event{Subject: id, Story: &kernel.Story{}})
		tx.Apply(&kernel.Change{Intent: &i, Events: []kernel.Event{{Subject: id}}})
		return end(tx)
	}
}

func well(*Tx) error { return nil }

// hold keeps a write open until it is released.
func (r rig) hold() (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	wait := r.Begin(r.t.Context(), func(tx *Tx) error { tx.Now(); close(entered); <-released; return nil })
	<-entered
	return func() { close(released); must(r.t, wait()) }
}

// group has operations gather behind a held write, so that SQLite commits them as one.
func (r rig) group(ops ...func(*Tx) error) (errs []error) {
	release := r.hold()
	var waits []func() error
	for _, op := range ops {
		waits = append(waits, r.Begin(r.t.Context(), op))
	}
	release()
	for _, wait := range waits {
		errs = append(errs, wait())
	}
	return errs
}

func (r rig) holds(want string) {
	r.t.Helper()
	prints(r.t, "intents", r.texts(`SELECT id FROM intents ORDER BY id`), want)
	prints(r.t, "events", r.texts(`SELECT subject FROM events ORDER BY subject`), want)
}

func TestAFailedOperationLeavesTheOthersAndNoneOfItself(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		refusal := errors.New("refused")
		signal, stop := r.Watch("refused", "panicked", "broken")
		defer stop()
		errs := r.group(
			add("a", well),
			add("refused", func(*Tx) error { return refusal }),
			add("panicked", func(tx *Tx) error { // with rows open
				tx.each(`SELECT id FROM intents`, nil, []any{new(string)}, func() { panic("on purpose") })
				return nil
			}),
			add("broken", func(tx *Tx) error { tx.exec(`INSERT INTO settings (name, value) VALUES ('source', '')`); return nil }),
			add("b", well),
		)
		equal(t, "the sound and the refused", []error{errs[0], errs[1], errs[4]}, []error{nil, refusal, nil})
		equal(t, "a panic is an error", strings.HasPrefix(fmt.Sprint(errs[2]), "panic: on purpose"), true)
		equal(t, "so is a failure that the operation ignores", errs[3] != nil, true)
		r.holds("[a b]")
		if !r.Shared() { // where every watcher is woken now and then
			equal(t, "signals", len(signal), 0)
		}
	})
}

func TestAFullDiskFailsTheWholeGroup(t *testing.T) {
	r := openRig(t, "")
	r.write(func(tx *Tx) {
		tx.exec(fmt.Sprint(`PRAGMA max_page_count = `, first(column[int](tx, `PRAGMA page_count`))+8))
	})
	large := func(tx *Tx) error {
		tx.exec(`INSERT INTO releases (digest, source) VALUES ('large', $1)`, make([]byte, 1<<20))
		tx.Record(kernel.Event{Subject: "large"})
		return nil
	}
	for n, err := range r.group(add("before", well), large, add("after", well)) {
		if !strings.Contains(fmt.Sprint(err), "full") {
			t.Errorf("operation %d: %v", n, err)
		}
	}
	r.holds("[]")
	r.write(func(tx *Tx) { tx.exec(`PRAGMA max_page_count = 1000000`) })
	equal(t, "with room again", r.group(add("a", well), large), []error{nil, nil})
	prints(t, "events", r.texts(`SELECT subject FROM events ORDER BY seq`), "[a large]")
}

func TestStateDoesNotCommitWithoutItsEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		r.write(func(tx *Tx) {
			tx.exec(`CREATE UNIQUE INDEX one_each ON events (subject)`)
			tx.Record(kernel.Event{Subject: "a"})
		})
		equal(t, "refused", r.Write(t.Context(), add("a", well)) != nil, true)
		prints(t, "intents", r.texts(`SELECT id FROM intents`), "[]")
	})
}

func TestContentLiesBesideItsEventBehindASaltedDigest(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		e := kernel.Event{Type: evidence.StateRead, Subject: "s", Content: canon.Object{"iban": "GB00"}}
		r.write(func(tx *Tx) { tx.Record(e, e) })
		bodies, salts := r.texts(`SELECT body FROM events ORDER BY seq`), r.texts(`SELECT salt FROM events ORDER BY seq`)
		prints(t, "content", r.texts(`SELECT content FROM events`), `[{"iban":"GB00"} {"iban":"GB00"}]`)
		equal(t, "the salts differ", salts[0] != salts[1], true)
		for n, body := range bodies {
			got, err := evidence.ParseEvent([]byte(body))
			must(t, err)
			equal(t, "data", got.Data, canon.Object{"content": evidence.ContentDigest([evidence.SaltSize]byte([]byte(salts[n])), []byte(`{"iban":"GB00"}`))})
			equal(t, "source", got.Source, r.source)
		}
	})
}

func TestACallerThatLeavesDoesNotCutACommitShort(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		ctx, cancel := context.WithCancel(t.Context())
		must(t, r.Write(ctx, func(tx *Tx) error { cancel(); return add("a", well)(tx) }))
		equal(t, "one that had left already", r.Write(ctx, add("b", well)), context.Canceled)
		r.holds("[a]")
	})
}

func TestWritesOnOneIntentTakeTurns(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		r.keep(intent("a", api.Queued))
		var writers sync.WaitGroup
		for range 30 {
			writers.Go(func() {
				equal(t, "a write", nil, r.try(func(tx *Tx) {
					before := tx.Intent("a")
					after := *before
					after.Key += "x"
					tx.Apply(&kernel.Change{Before: before, Intent: &after})
				}))
			})
		}
		writers.Wait()
		equal(t, "writes kept", len(read(r, func(tx *Tx) string { return tx.Intent("a").Key })), 30)
	})
}

func TestTheQueueForTheWriterIsBounded(t *testing.T) {
	ops := make([]func(*Tx) error, MaxWaiting+1)
	for n := range ops {
		ops[n] = well
	}
	errs := openRig(t, "").group(ops...)
	equal(t, "the last that fits, and the next", errs[MaxWaiting-1:], []error{nil, ErrBusy})
}

// Once a revocation or halt has returned, no gate that missed it may still commit.
func TestAnExclusiveWriteWaitsForThoseUnderWay(t *testing.T) {
	here := openRig(t, pgtest.Database(t))
	there, release, done := openRig(t, here.where), here.hold(), make(chan error, 1)
	go func() { done <- there.Exclusive(t.Context(), well) }()
	for len(done) == 0 && here.texts(`SELECT locktype FROM pg_locks WHERE NOT granted`) == nil {
	}
	equal(t, "writes that have returned", len(done), 0)
	release()
	must(t, <-done)
}

func TestAPanicAmongTheFirstRowsSpoilsNoConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		for range 2 * postgresReaders {
			err := r.View(t.Context(), func(tx *Tx) error {
				tx.each(`SELECT name FROM settings`, nil, []any{new(string)}, func() { panic("on purpose") })
				return nil
			})
			equal(t, "the error", strings.HasPrefix(fmt.Sprint(err), "panic: on purpose"), true)
		}
	})
}

func TestAWriteThatLingersIsTakenBackOrWaitedFor(t *testing.T) {
	r := openRig(t, "")
	begun, err := r.Linger(t.Context(), time.Hour, add("withdrawn", well))()
	equal(t, "before its time", []any{begun, err}, []any{false, nil})
	entered := make(chan struct{})
	end := r.Linger(t.Context(), 0, add("kept", func(*Tx) error { close(entered); return nil }))
	<-entered
	begun, err = end()
	equal(t, "after it", []any{begun, err}, []any{true, nil})
	r.holds("[kept]")
}

func TestAgainSeesWhatAnotherHasChanged(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		var w Written
		r.keep(intent("a", api.Queued))
		r.write(func(tx *Tx) { w = tx.Apply(&kernel.Change{Before: tx.Intent("a"), Intent: tx.Intent("a")}) })
		r.write(func(tx *Tx) { equal(t, "unchanged, it is not decoded", tx.Again(w) == w.Intent, true) })
		r.keep(intent("a", api.Stopped))
		r.write(func(tx *Tx) { equal(t, "changed", tx.Again(w).State, api.Stopped) })
	})
}
