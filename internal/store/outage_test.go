package store

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// shortenTimeouts is for a test that is not parallel. Call it before opening a store.
func shortenTimeouts(t *testing.T) {
	usual := timeouts
	t.Cleanup(func() { timeouts = usual })
	timeouts.silence, timeouts.ping = time.Second, time.Second/2
	timeouts.lock, timeouts.stalled = time.Second/10, time.Second/5
	timeouts.probeCache = 0
}

// openViaProxy opens a database through a proxy.
func openViaProxy(t *testing.T, database string) (testStore, *pgtest.Proxy) {
	address, _, _ := strings.Cut(database[strings.Index(database, "@")+1:], "/")
	proxy := pgtest.NewProxy(t, address)
	return openTestStore(t, pgtest.At(database, proxy.Addr())), proxy
}

// unprivilegedURL makes a database, and gives its URL for a role that is no superuser.
func unprivilegedURL(t *testing.T) string {
	database := pgtest.Database(t)
	role := pgtest.Query(t, database, `SELECT current_database()`)
	pgtest.Query(t, database, `CREATE ROLE `+role+` LOGIN; GRANT CREATE ON SCHEMA public TO `+role)
	return strings.Replace(database, "doorsill@", role+"@", 1)
}

func containsText(text string) func([]byte) bool {
	return func(data []byte) bool { return bytes.Contains(data, []byte(text)) }
}

func checkErrorIs(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for: ", what)
		}
	}
}

// occupy keeps n transactions open until release is called.
func occupy[Tx interface{ Now() time.Time }](t *testing.T, n int, run func(context.Context, func(Tx) error) error) (release func()) {
	var entered, ended sync.WaitGroup
	released := make(chan struct{})
	entered.Add(n)
	for range n {
		enter := sync.OnceFunc(entered.Done)
		ended.Go(func() { _ = run(t.Context(), func(tx Tx) error { tx.Now(); enter(); <-released; return nil }) })
	}
	entered.Wait()
	return func() { close(released); ended.Wait() }
}

func TestConnectionTimeoutResetsPools(t *testing.T) {
	for name, idle := range map[string]time.Duration{"found by a ping": 0, "found by a query": time.Hour} {
		t.Run(name, func(t *testing.T) {
			shortenTimeouts(t)
			timeouts.idle = idle
			r, proxy := openViaProxy(t, pgtest.Database(t))
			occupy(t, postgresWriters, r.Write)()
			occupy(t, postgresReaders, r.Read)()
			proxy.Silence()
			must(t, r.Write(t.Context(), addIntent("a", succeed)))
			e := r.backend.(*postgresBackend)
			checkString(t, "writers and readers left", []int32{e.writer.conns.Stat().TotalResources(), e.reader.conns.Stat().TotalResources()}, "[1 0]")
			r.checkStored("[a]")
		})
	}
}

// These tests mostly wait for a timeout. They need the same timeouts, which are global, so they can wait together.
func TestSilentDatabase(t *testing.T) {
	shortenTimeouts(t)
	DisablePolling(t)
	t.Run("AmbiguousCommitIsNotRetriedOrAcknowledged", testAmbiguousCommitIsNotRetriedOrAcknowledged)
	t.Run("IdleTimeoutAllowsLongTransactions", testIdleTimeoutAllowsLongTransactions)
	t.Run("NetworkPartitionFailsOperationsUntilHealed", testNetworkPartitionFailsOperationsUntilHealed)
	t.Run("SignalsResumeAfterListenerTimeout", testSignalsResumeAfterListenerTimeout)
}

func testAmbiguousCommitIsNotRetriedOrAcknowledged(t *testing.T) {
	t.Parallel()
	r, proxy := openViaProxy(t, pgtest.Database(t))
	must(t, r.Write(t.Context(), addIntent("prepares", succeed)))
	proxy.SilenceNext(1<<20, containsText("unanswered"))
	var runs int
	err := r.Write(t.Context(), func(tx *WriteTx) error { runs++; return addIntent("unanswered", succeed)(tx) })
	checkErrorIs(t, "the write", err, errNoResponse)
	equal(t, "runs", runs, 1)
	r.checkStored("[prepares unanswered]")
}

func TestUnreplicatedCommitIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Start(t)
	r := openTestStore(t, cluster.Database(t))
	feed := pgtest.NewProxy(t, cluster.Addr())
	cluster.SynchronousStandby(t, feed.Addr())
	feed.Close()
	wait := r.writeAsync(addIntent("a", succeed))
	cluster.Await(t, `SELECT count(pg_cancel_backend(pid)) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	checkErrorIs(t, "the write", wait(), errNoStandby)
}

func testIdleTimeoutAllowsLongTransactions(t *testing.T) {
	t.Parallel()
	r := openTestStore(t, pgtest.Database(t))
	r.write(func(tx *WriteTx) {
		for range 6 {
			tx.exec(`SELECT pg_sleep(0.2)`)
			must(t, tx.flush())
		}
		tx.allowSlow(timeouts.maintenance)
		tx.exec(`SELECT pg_sleep(1.2)`)
	})
	checkErrorIs(t, "the next transaction", r.tryWrite(func(tx *WriteTx) { tx.Now(); tx.exec(`SELECT pg_sleep(20)`) }), errNoResponse)
}

func testNetworkPartitionFailsOperationsUntilHealed(t *testing.T) {
	t.Parallel()
	r, proxy := openViaProxy(t, pgtest.Database(t))
	must(t, r.Ready(t.Context()))
	heal := proxy.Partition()
	var all sync.WaitGroup
	for name, operation := range map[string]func() error{
		"read":      func() error { return r.Read(t.Context(), readNothing) },
		"write":     func() error { return r.Write(t.Context(), succeed) },
		"exclusive": func() error { return r.WriteExclusive(t.Context(), succeed) },
		"ready":     func() error { return r.Ready(t.Context()) },
		"open":      func() error { _, err := Open(t.Context(), r.where); return err },
		"exists":    func() error { _, err := Exists(t.Context(), r.where); return err },
	} {
		all.Go(func() { checkErrorIs(t, name, operation(), errNoResponse) })
	}
	all.Wait()
	heal()
	eventually(t, "ready", func() bool { return r.Ready(t.Context()) == nil })
	proxy.Close()
	checkErrorIs(t, "with nothing listening", r.Ready(t.Context()), errUnreachable)
}

func testSignalsResumeAfterListenerTimeout(t *testing.T) {
	t.Parallel()
	here := openTestStore(t, pgtest.Database(t))
	there, proxy := openViaProxy(t, here.where)
	eventually(t, "both listen", func() bool {
		return len(here.queryStrings(`SELECT query FROM pg_stat_activity WHERE datname = current_database() AND query IN ('LISTEN doorsill', '-- ping')`)) >= 2
	})
	proxy.Silence()
	signal, stop := there.Watch("a")
	defer stop()
	for range 2 { // the first may be from the start
		must(t, here.Write(t.Context(), func(tx *WriteTx) error { tx.Signal("a"); return nil }))
		receive(t, "a", signal)
	}
}

// disconnectMidMessage has a replica lose its link in the middle of a message, while it holds the lock on "key".
func disconnectMidMessage(t *testing.T, database string) {
	r, proxy := openViaProxy(t, database)
	cut := proxy.SilenceNext(1448, containsText("cut off"))
	wait := r.writeAsync(func(tx *WriteTx) error {
		tx.lock("key")
		tx.Now()
		tx.putSetting("large", strings.Repeat("cut off", 1000))
		return nil
	})
	t.Cleanup(func() {
		proxy.Cut()
		checkErrorIs(t, "the write that was cut off", wait(), errUnavailable)
	})
	receive(t, "the cut", cut)
}

func TestDisconnectedReplicaLosesLocks(t *testing.T) {
	shortenTimeouts(t)
	timeouts.silence = time.Minute // or it would cancel its own statement
	for name, route := range map[string]func(testing.TB, string) string{"direct": func(_ testing.TB, url string) string { return url }, "pgbouncer": pgtest.PgBouncer} {
		t.Run(name, func(t *testing.T) {
			r := openTestStore(t, route(t, unprivilegedURL(t)))
			disconnectMidMessage(t, r.where)
			must(t, r.WriteExclusive(t.Context(), addIntent("halt", succeed)))
			disconnectMidMessage(t, r.where)
			r.write(func(tx *WriteTx) { tx.lock("key") })
			equal(t, "what was cut off", read(r, func(tx *ReadTx) (string, error) { return tx.setting("large") }), "")
		})
	}
}

func TestExclusiveWritePreemptsBlockers(t *testing.T) {
	shortenTimeouts(t)
	timeouts.silence = time.Minute
	r := openTestStore(t, unprivilegedURL(t))
	var waits []func() error
	for range postgresWriters {
		waits = append(waits, r.writeAsync(func(tx *WriteTx) error {
			tx.Record(kernel.Event{Subject: "gate"})
			must(t, tx.flush())
			tx.exec(`SELECT pg_sleep(50)`)
			return nil
		}))
	}
	eventually(t, "every writer is busy", func() bool {
		return len(r.queryStrings(`SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)) == postgresWriters
	})
	must(t, r.WriteExclusive(t.Context(), addIntent("halt", succeed)))
	for _, wait := range waits {
		checkErrorIs(t, "a write that did not see it", wait(), errUnavailable)
	}
	r.checkStored("[halt]")
}

func TestWaitingExclusiveWriteDoesNotStarveOthers(t *testing.T) {
	shortenTimeouts(t)
	timeouts.silence = time.Minute
	database := unprivilegedURL(t)
	r := openTestStore(t, database)
	role := pgtest.Query(t, database, `SELECT current_user`)
	release := openTestStore(t, strings.Replace(database, role+"@", "doorsill@", 1)).holdWrite() // a superuser's session cannot be ended
	defer release()
	done := make(chan error, 1)
	go func() { done <- r.WriteExclusive(t.Context(), succeed) }()
	eventually(t, "it waits", func() bool {
		return r.queryStrings(`SELECT locktype FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()`) != nil
	})
	must(t, r.Write(t.Context(), addIntent("a", succeed)))
	equal(t, "exclusive writes that have returned", len(done), 0)
	checkErrorIs(t, "in the end", <-done, errLockTimeout)
}

func TestExclusiveWriteBypassesFullQueue(t *testing.T) {
	r := openTestStore(t, "")
	release := r.holdWrite()
	var ran, before int
	var waits []func() error
	for range maxQueuedWrites {
		waits = append(waits, r.writeAsync(func(*WriteTx) error { ran++; return nil }))
	}
	waits = append(waits, r.start(func() error {
		return r.WriteExclusive(t.Context(), func(*WriteTx) error { before = ran; return nil })
	}))
	release()
	for _, wait := range waits {
		must(t, wait())
	}
	equal(t, "it came before the last", before < maxQueuedWrites, true)
}

func TestPriorityReadsBypassBusyPool(t *testing.T) {
	shortenTimeouts(t)
	pgtest.Each(t, func(t *testing.T, url string) {
		timeouts.acquire = time.Minute
		r := openTestStore(t, url)
		defer occupy(t, sqliteReaders, r.Read)()
		must(t, r.Read(WithPriority(t.Context()), readNothing))
		must(t, r.Ready(t.Context()))
		timeouts.acquire = time.Millisecond
		checkErrorIs(t, "another read", r.Read(t.Context(), readNothing), ErrBusy)
	})
}

func TestStandbyIsRejected(t *testing.T) {
	shortenTimeouts(t)
	primary := pgtest.Start(t)
	database := primary.Database(t)
	direct, address := openViaProxy(t, database)
	pooled := openTestStore(t, pgtest.PgBouncer(t, direct.where))
	standby := primary.Standby(t, primary.Addr())
	address.Redirect(standby.Addr())
	address.Cut()
	for _, r := range []testStore{direct, pooled} {
		eventually(t, "it finds the standby", func() bool { return errors.Is(r.Ready(t.Context()), errReadOnly) })
		checkErrorIs(t, "a read", r.ReadNoSnapshot(t.Context(), func(tx *ReadTx) error { _, err := tx.Halts(); return err }), errReadOnly)
		checkErrorIs(t, "a write", r.Write(t.Context(), addIntent("a", succeed)), errReadOnly)
	}
	address.Redirect(primary.Addr())
	eventually(t, "the primary is back", func() bool { return direct.Ready(t.Context()) == nil })
	must(t, direct.Write(t.Context(), addIntent("a", succeed)))
	both := openTestStore(t, pgtest.At(database, standby.Addr()+","+primary.Addr()))
	must(t, both.Write(t.Context(), addIntent("b", succeed)))
	direct.checkStored("[a b]")
}

func TestReadOnlyServerIsDisconnected(t *testing.T) {
	shortenTimeouts(t)
	cluster := pgtest.Start(t)
	r := openTestStore(t, cluster.Database(t))
	must(t, r.Ready(t.Context()))
	r.checkStored("[]")
	cluster.SQL(t, `ALTER SYSTEM SET default_transaction_read_only = on`)
	cluster.SQL(t, `SELECT pg_reload_conf()`)
	eventually(t, "the server is seen to be read-only", func() bool { return errors.Is(r.Ready(t.Context()), errReadOnly) })
	checkErrorIs(t, "a read", r.Read(t.Context(), readNothing), errReadOnly)
}
