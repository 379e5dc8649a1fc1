package store

import (
	"bytes"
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

// proxied opens a database through a proxy.
func proxied(t *testing.T, database string) (rig, *pgtest.Proxy) {
	address, _, _ := strings.Cut(database[strings.Index(database, "@")+1:], "/")
	proxy := pgtest.NewProxy(t, address)
	return openRig(t, pgtest.At(database, proxy.Addr())), proxy
}

// unprivileged makes a database, and gives its URL for a role that is no superuser.
func unprivileged(t *testing.T) string {
	database := pgtest.Database(t)
	role := pgtest.Query(t, database, `SELECT current_database()`)
	pgtest.Query(t, database, `CREATE ROLE `+role+` LOGIN; GRANT CREATE ON SCHEMA public TO `+role)
	return strings.Replace(database, "doorsill@", role+"@", 1)
}

func containing(text string) func([]byte) bool {
	return func(data []byte) bool { return bytes.Contains(data, []byte(text)) }
}

func is(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: ", what)
		}
	}
}

// occupy keeps n transactions open until release is called.
func occupy(n int, run func(op func(*Tx) error) error) (release func()) {
	var entered, ended sync.WaitGroup
	released := make(chan struct{})
	entered.Add(n)
	for range n {
		enter := sync.OnceFunc(entered.Done)
		ended.Go(func() { _ = run(func(tx *Tx) error { tx.Now(); enter(); <-released; return nil }) })
	}
	entered.Wait()
	return func() { close(released); ended.Wait() }
}

func TestOneSilentConnectionDropsAllIdleOnes(t *testing.T) {
	for name, idle := range map[string]time.Duration{"found by a ping": 0, "found by a query": time.Hour} {
		t.Run(name, func(t *testing.T) {
			shortenTimeouts(t)
			timeouts.idle = idle
			r, proxy := proxied(t, pgtest.Database(t))
			occupy(postgresWriters, func(op func(*Tx) error) error { return r.Write(t.Context(), op) })()
			occupy(postgresReaders, func(op func(*Tx) error) error { return r.View(t.Context(), op) })()
			proxy.Silence()
			must(t, r.Write(t.Context(), add("a", well)))
			e := r.engine.(*postgres)
			prints(t, "writers and readers left", []int32{e.writer.conns.Stat().TotalResources(), e.reader.conns.Stat().TotalResources()}, "[1 0]")
			r.holds("[a]")
		})
	}
}

func TestACommitWithNoAnswerIsNeitherRetriedNorAcknowledged(t *testing.T) {
	shortenTimeouts(t)
	r, proxy := proxied(t, pgtest.Database(t))
	must(t, r.Write(t.Context(), add("prepares", well)))
	proxy.SilenceNext(1<<20, containing("unanswered"))
	var runs int
	err := r.Write(t.Context(), func(tx *Tx) error { runs++; return add("unanswered", well)(tx) })
	is(t, "the write", err, errSilent)
	equal(t, "runs", runs, 1)
	r.holds("[prepares unanswered]")
}

func TestACommitThatNoStandbyConfirmedIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Start(t)
	r := openRig(t, cluster.Database(t))
	feed := pgtest.NewProxy(t, cluster.Addr())
	cluster.SynchronousStandby(t, feed.Addr())
	feed.Close()
	wait := r.Begin(t.Context(), add("a", well))
	cluster.Await(t, `SELECT count(pg_cancel_backend(pid)) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	is(t, "the write", wait(), errNoStandby)
}

func TestTheSilenceTimeoutSparesLongWork(t *testing.T) {
	shortenTimeouts(t)
	r := openRig(t, pgtest.Database(t))
	r.write(func(tx *Tx) {
		for range 6 {
			tx.exec(`SELECT pg_sleep(0.2)`)
			tx.flush()
		}
		tx.allowSlow(timeouts.maintenance)
		tx.exec(`SELECT pg_sleep(1.2)`)
	})
	is(t, "the next transaction", r.try(func(tx *Tx) { tx.Now(); tx.exec(`SELECT pg_sleep(20)`) }), errSilent)
}

func TestAPartitionFailsEveryOperationUntilItHeals(t *testing.T) {
	shortenTimeouts(t)
	r, proxy := proxied(t, pgtest.Database(t))
	must(t, r.Ready(t.Context()))
	heal := proxy.Partition()
	var all sync.WaitGroup
	for name, operation := range map[string]func() error{
		"view":      func() error { return r.View(t.Context(), well) },
		"write":     func() error { return r.Write(t.Context(), well) },
		"exclusive": func() error { return r.Exclusive(t.Context(), well) },
		"ready":     func() error { return r.Ready(t.Context()) },
		"open":      func() error { _, err := Open(t.Context(), r.where); return err },
		"exists":    func() error { _, err := Exists(t.Context(), r.where); return err },
	} {
		all.Go(func() { is(t, name, operation(), errSilent) })
	}
	all.Wait()
	heal()
	eventually(t, "ready", func() bool { return r.Ready(t.Context()) == nil })
	proxy.Close()
	is(t, "with nothing listening", r.Ready(t.Context()), errUnreachable)
}

func TestSignalsResumeAfterTheListenerWentSilent(t *testing.T) {
	shortenTimeouts(t)
	WithoutFallback(t)
	here := openRig(t, pgtest.Database(t))
	there, proxy := proxied(t, here.where)
	eventually(t, "both listen", func() bool {
		return len(here.texts(`SELECT query FROM pg_stat_activity WHERE datname = current_database() AND query IN ('LISTEN doorsill', '-- ping')`)) >= 2
	})
	proxy.Silence()
	signal, stop := there.Watch("a")
	defer stop()
	for range 2 { // the first may be from the start
		must(t, here.Write(t.Context(), func(tx *Tx) error { tx.Signal("a"); return nil }))
		receive(t, "a", signal)
	}
}

// cutOff has a replica lose its link in the middle of a message, while it holds the lock on "key".
func cutOff(t *testing.T, database string) {
	r, proxy := proxied(t, database)
	cut := proxy.SilenceNext(1448, containing("cut off"))
	wait := r.Begin(t.Context(), func(tx *Tx) error {
		tx.lock("key")
		tx.Now()
		tx.set("large", strings.Repeat("cut off", 1000))
		return nil
	})
	t.Cleanup(func() {
		proxy.Cut()
		is(t, "the write that was cut off", wait(), ErrUnavailable)
	})
	receive(t, "the cut", cut)
}

func TestAReplicaThatIsCutOffLosesItsLocks(t *testing.T) {
	shortenTimeouts(t)
	timeouts.silence = time.Minute // or it would cancel its own statement
	for name, route := range map[string]func(testing.TB, string) string{"direct": func(_ testing.TB, url string) string { return url }, "pgbouncer": pgtest.PgBouncer} {
		t.Run(name, func(t *testing.T) {
			r := openRig(t, route(t, unprivileged(t)))
			cutOff(t, r.where)
			must(t, r.Exclusive(t.Context(), add("halt", well)))
			cutOff(t, r.where)
			r.write(func(tx *Tx) { tx.lock("key") })
			equal(t, "what was cut off", read(r, func(tx *Tx) string { return tx.setting("large") }), "")
		})
	}
}

func TestAnExclusiveWriteEndsTheWritesThatKeepItWaiting(t *testing.T) {
	shortenTimeouts(t)
	timeouts.silence = time.Minute
	r := openRig(t, unprivileged(t))
	var waits []func() error
	for range postgresWriters {
		waits = append(waits, r.Begin(t.Context(), func(tx *Tx) error {
			tx.Record(kernel.Event{Subject: "gate"})
			tx.flush()
			tx.exec(`SELECT pg_sleep(50)`)
			return nil
		}))
	}
	eventually(t, "every writer is busy", func() bool {
		return len(r.texts(`SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`)) == postgresWriters
	})
	must(t, r.Exclusive(t.Context(), add("halt", well)))
	for _, wait := range waits {
		is(t, "a write that did not see it", wait(), ErrUnavailable)
	}
	r.holds("[halt]")
}

func TestAnExclusiveWriteThatWaitsLetsOthersPass(t *testing.T) {
	shortenTimeouts(t)
	timeouts.silence = time.Minute
	database := unprivileged(t)
	r := openRig(t, database)
	role := pgtest.Query(t, database, `SELECT current_user`)
	release := openRig(t, strings.Replace(database, role+"@", "doorsill@", 1)).hold() // a superuser's session cannot be ended
	defer release()
	done := make(chan error, 1)
	go func() { done <- r.Exclusive(t.Context(), well) }()
	eventually(t, "it waits", func() bool { return r.texts(`SELECT locktype FROM pg_locks WHERE NOT granted`) != nil })
	must(t, r.Write(t.Context(), add("a", well)))
	equal(t, "exclusive writes that have returned", len(done), 0)
	is(t, "in the end", <-done, errLockTimeout)
}

func TestAnExclusiveWritePassesAFullQueue(t *testing.T) {
	r := openRig(t, "")
	release := r.hold()
	var ran, before int
	var waits []func() error
	for range MaxWaiting {
		waits = append(waits, r.Begin(t.Context(), func(*Tx) error { ran++; return nil }))
	}
	waits = append(waits, r.begin(t.Context(), true, func(*Tx) error { before = ran; return nil }))
	release()
	for _, wait := range waits {
		must(t, wait())
	}
	equal(t, "it came before the last", before < MaxWaiting, true)
}

func TestOnlyUrgentReadsPassBusyReaders(t *testing.T) {
	shortenTimeouts(t)
	pgtest.Each(t, func(t *testing.T, url string) {
		timeouts.acquire = time.Minute
		r := openRig(t, url)
		defer occupy(readers, func(op func(*Tx) error) error { return r.View(t.Context(), op) })()
		must(t, r.View(Urgent(t.Context()), well))
		must(t, r.Ready(t.Context()))
		timeouts.acquire = time.Millisecond
		is(t, "another read", r.View(t.Context(), well), ErrBusy)
	})
}

func TestAStandbyServesNothing(t *testing.T) {
	shortenTimeouts(t)
	primary := pgtest.Start(t)
	database := primary.Database(t)
	direct, address := proxied(t, database)
	pooled := openRig(t, pgtest.PgBouncer(t, direct.where))
	standby := primary.Standby(t, primary.Addr())
	address.Redirect(standby.Addr())
	address.Cut()
	for _, r := range []rig{direct, pooled} {
		eventually(t, "it finds the standby", func() bool { return errors.Is(r.Ready(t.Context()), errReadOnly) })
		is(t, "a read", r.Glance(t.Context(), func(tx *Tx) error { tx.Halts(); return nil }), errReadOnly)
		is(t, "a write", r.Write(t.Context(), add("a", well)), errReadOnly)
	}
	address.Redirect(primary.Addr())
	eventually(t, "the primary is back", func() bool { return direct.Ready(t.Context()) == nil })
	must(t, direct.Write(t.Context(), add("a", well)))
	both := openRig(t, pgtest.At(database, standby.Addr()+","+primary.Addr()))
	must(t, both.Write(t.Context(), add("b", well)))
	direct.holds("[a b]")
}

func TestAServerThatBecomesReadOnlyIsLeft(t *testing.T) {
	shortenTimeouts(t)
	cluster := pgtest.Start(t)
	r := openRig(t, cluster.Database(t))
	must(t, r.Ready(t.Context()))
	r.holds("[]")
	cluster.SQL(t, `ALTER SYSTEM SET default_transaction_read_only = on`)
	cluster.SQL(t, `SELECT pg_reload_conf()`)
	eventually(t, "it shows", func() bool { return errors.Is(r.Ready(t.Context()), errReadOnly) })
	is(t, "a read", r.View(t.Context(), well), errReadOnly)
}
