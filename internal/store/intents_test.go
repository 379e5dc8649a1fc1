package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

func TestIntentRoundTrip(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		i := newIntent("a", api.Queued, "acct:é")
		i.Since, i.Normal.Args = farFuture, canon.Object{"n": canon.Number("9007199254740993"), "text": "nul\x00 <&>"}
		r.putIntents(i)
		got := read(r, func(tx *ReadTx) (*kernel.Intent, error) { return tx.Intent("a") })
		equal(t, "the intent", string(canon.Encode(got)), string(canon.Encode(i)))
		equal(t, "its arguments", got.Normal.Args, i.Normal.Args)
		equal(t, "another", read(r, func(tx *ReadTx) (*kernel.Intent, error) { return tx.Intent("A") }), nil)
	})
}

func TestOneOpenIntentPerConsequence(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		first, second := newIntent("a", api.Queued), newIntent("b", api.Queued)
		second.Normal.Consequence = "of-a"
		r.putIntents(first)
		equal(t, "a second is refused", r.tryPutIntent(second) != nil, true)
		first.State = api.Failed
		r.putIntents(first, second)
		first.State = api.Escalated
		equal(t, "reopening is refused", r.tryPutIntent(first) != nil, true)
		first.Shared = true // a late report reopens it, even though another intent is open
		r.putIntents(first)
		checkString(t, "open", idsOf(read(r, (*ReadTx).OpenIntents)), "[a b]")
	})
}

func TestOneHolderPerFence(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		r.putIntents(newIntent("a", api.Sending, "x", "y"))
		equal(t, "a second is refused", r.tryPutIntent(newIntent("b", api.Sending, "z", "y")) != nil, true)
		r.putIntents(newIntent("a", api.Verified, "x", "y"), newIntent("b", api.Sending, "z", "y"))
		checkString(t, "fence versions", r.facts(kernel.FactQuery{Fences: []string{"x", "y", "z", "w"}}).FenceVersions, "map[w:0 x:2 y:3 z:1]")
	})
}

func TestReleasingFenceWakesNextWaiter(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		b, c := newIntent("b", api.Queued, "x"), newIntent("c", api.Queued, "x")
		b.ReadyAt, c.ReadyAt = farFuture, farFuture
		r.putIntents(b, c, newIntent("a", api.Sending, "x"))
		var line []string
		for _, rival := range r.facts(kernel.FactQuery{Fences: []string{"x"}, Intent: "new"}).Rivals {
			line = append(line, fmt.Sprint(rival.ID, " ", rival.HoldsFence))
		}
		checkString(t, "rivals", line, "[a true b false c false]")
		r.putIntents(newIntent("a", api.Verified, "x"), b) // a later write of b must not postpone it again
		ready := read(r, func(tx *ReadTx) ([]QueueEntry, error) { return tx.QueueEntries(Ready, "bank", 9) })
		equal(t, "b is ready", ready[0].ID == "b" && ready[0].At.Before(farFuture), true)
		equal(t, "c is not", ready[1], QueueEntry{ID: "c", Action: "pay", State: api.Queued, At: farFuture})
		r.write((*WriteTx).RequeueAll)
		ready = read(r, func(tx *ReadTx) ([]QueueEntry, error) { return tx.QueueEntries(Ready, "bank", 9) })
		equal(t, "c is ready after RequeueAll", ready[1].At.Before(farFuture), true)
		checkString(t, "connectors", read(r, func(tx *ReadTx) ([]string, error) { return tx.QueuedConnectors(Ready) }), "[bank]")
	})
}

func TestQueueSkipPostponeAndClockShift(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		past := time.Date(2020, 1, 1, 1, 0, 0, 0, time.UTC)
		a, b := newIntent("a", api.Queued, "x"), newIntent("b", api.Queued, "y")
		a.ReadyAt, b.ReadyAt, b.Terms.Action = past, past.Add(time.Minute), "pay.back"
		r.putIntents(a, b)
		queue := func(skip ...string) (all []string) {
			for _, p := range read(r, func(tx *ReadTx) ([]QueueEntry, error) { return tx.QueueEntries(Ready, "bank", 9, skip...) }) {
				all = append(all, p.ID+p.At.Format(" 15:04"))
			}
			return all
		}
		checkString(t, "without pay", queue("other", "pay"), "[b 01:01]")
		r.write(func(tx *WriteTx) { tx.Postpone(Ready, "a", past.Add(2*time.Minute)); tx.Postpone(Ready, "b", past) })
		checkString(t, "postponed", queue(), "[b 01:01 a 01:02]")
		r.write(func(tx *WriteTx) { tx.ExtendNotBefore("bank", past); must(t, tx.shiftQueuesBack(time.Hour)) })
		checkString(t, "set back", queue(), "[b 00:01 a 00:02]")
		equal(t, "the rate limit", read(r, func(tx *ReadTx) (time.Time, error) { return tx.NotBefore("bank") }), past.Add(-time.Hour))
	})
}

func TestFacts(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		repeat, undo, void := newIntent("repeat", api.Queued, "x"), newIntent("undo", api.Verified, "y"), newIntent("void", api.Stopped, "x")
		repeat.RepeatOf, undo.Undoes, void.Undoes, void.Normal.Consequence = "a", "a", "a", "of-a"
		r.putIntents(newIntent("a", api.Verified, "x", "y"), void, repeat, undo, newIntent("apart", api.Queued, "z"))
		r.write(func(tx *WriteTx) {
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: "root", Terms: api.Terms{Uses: new(int64(5))}}}, "1")
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: "child", Ancestors: []api.Holder{{Grant: "root"}}}}, "2")
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: "orphan", Ancestors: []api.Holder{{Grant: "gone"}}}}, "3")
			tx.PutPerson(api.Person{ID: "person:clerk", Roles: []string{"clerk"}}, "4")
			tx.PutHalt(api.Halt{Connector: "bank"})
			tx.Record(kernel.Event{Subject: "x", Search: &kernel.SearchEntry{}, Tags: []kernel.SearchTag{{Kind: kernel.ByStateHash, Value: "hash"}}, Content: canon.Object{"facts": canon.Object{"version": 31}}})
		})
		f := r.facts(kernel.FactQuery{
			Intent: "repeat", Grant: "child", People: []string{"person:clerk", "person:gone"}, Consequence: "of-a", Fences: []string{"x", "y"},
			RepeatOf: "a", Undoes: "a", StateHash: "hash", History: true, Halts: true,
		})
		checkString(t, "grants", []any{f.Grants[0].ID, f.Grants[1].ID, f.MeterUsage}, "[child root map[root:0]]")
		checkString(t, "roles", f.Roles, "map[person:clerk:[clerk]]")
		checkString(t, "related intents", idsOf([]*kernel.Intent{f.Earlier.Intent, f.Repeated, f.Successor, f.Compensation}), "[a a repeat undo]")
		checkString(t, "follow-ups", f.Earlier.FollowUps, "{verified [queued verified]}")
		checkString(t, "history", idsOf(f.History), "[undo void a]")
		checkString(t, "rivals, halts, seen", []any{f.Rivals, f.Halts[0].Connector, f.RecordedState.Facts}, "[[] bank map[version:31]]")
		equal(t, "a broken chain of grants", r.facts(kernel.FactQuery{Grant: "orphan"}).Grants, nil)
		equal(t, "the time", time.Since(f.Now).Abs() < time.Hour, true)
	})
}

func TestPaging(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		for n := range 6 {
			id := fmt.Sprint(n)
			r.putIntents(newIntent(id, []api.State{api.Queued, api.Verified, api.Failed}[n%3]))
			r.write(func(tx *WriteTx) {
				tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: id}}, id)
				tx.Record(kernel.Event{Subject: "s", Data: canon.Object{"n": n}}, kernel.Event{Subject: "other"})
			})
		}
		intents := func(states ...api.State) func(*ReadTx, int64, int) ([]*kernel.Intent, int64, error) {
			return func(tx *ReadTx, cursor int64, limit int) ([]*kernel.Intent, int64, error) {
				return tx.Intents(states, cursor, limit)
			}
		}
		id := func(i *kernel.Intent) string { return i.ID }
		checkString(t, "all", collectPages(r, 4, intents(api.States()...), id), "[[5 4 3 2] [1 0]]")
		checkString(t, "two states, ending on a full page", collectPages(r, 2, intents(api.Queued, api.Failed), id), "[[5 3] [2 0]]")
		checkString(t, "none", collectPages(r, 2, intents(api.Unknown), id), "[[]]")
		checkString(t, "grants", collectPages(r, 3, func(tx *ReadTx, cursor int64, limit int) ([]*kernel.Grant, int64, error) {
			return tx.Grants(false, cursor, limit)
		}, func(g *kernel.Grant) string { return g.ID }), "[[5 4 3] [2 1 0]]")
		timeline := func(tx *ReadTx, cursor int64, limit int) ([]*api.Event, int64, error) {
			return tx.Timeline("s", cursor, limit)
		}
		checkString(t, "events", collectPages(r, 5, timeline, func(e *api.Event) string { return string(e.Data[5:6]) }), "[[0 1 2 3 4] [5]]")
	})
}

func collectPages[T any](r testStore, limit int, list func(*ReadTx, int64, int) ([]*T, int64, error), name func(*T) string) (all [][]string) {
	for cursor := int64(0); all == nil || cursor != 0; {
		var names []string
		page := read(r, func(tx *ReadTx) (page []*T, err error) {
			page, cursor, err = list(tx, cursor, limit)
			return page, err
		})
		for _, item := range page {
			names = append(names, name(item))
		}
		all = append(all, names)
	}
	return all
}
