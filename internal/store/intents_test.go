package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

func TestAnIntentComesBackExactly(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		i := intent("a", api.Queued, "acct:é")
		i.Since, i.Normal.Args = far, canon.Object{"n": canon.Number("9007199254740993"), "text": "nul\x00 <&>"}
		r.keep(i)
		got := read(r, func(tx *Tx) *kernel.Intent { return tx.Intent("a") })
		equal(t, "the intent", string(canon.Encode(got)), string(canon.Encode(i)))
		equal(t, "its arguments", got.Normal.Args, i.Normal.Args)
		equal(t, "another", read(r, func(tx *Tx) *kernel.Intent { return tx.Intent("A") }), nil)
	})
}

func TestOneOpenIntentPerConsequence(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		first, second := intent("a", api.Queued), intent("b", api.Queued)
		second.Normal.Consequence = "of-a"
		r.keep(first)
		equal(t, "a second is refused", r.put(second) != nil, true)
		first.State = api.Failed
		r.keep(first, second)
		first.State = api.Escalated
		equal(t, "a return is refused", r.put(first) != nil, true)
		first.Shared = true // late news reopens it, whoever has come since
		r.keep(first)
		prints(t, "open", idsOf(read(r, (*Tx).Open)), "[a b]")
	})
}

func TestOneHolderPerFence(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		r.keep(intent("a", api.Sending, "x", "y"))
		equal(t, "a second is refused", r.put(intent("b", api.Sending, "z", "y")) != nil, true)
		r.keep(intent("a", api.Verified, "x", "y"), intent("b", api.Sending, "z", "y"))
		prints(t, "takings and liftings", r.facts(kernel.Wants{Fences: []string{"x", "y", "z", "w"}}).Effects, "map[w:0 x:2 y:3 z:1]")
	})
}

func TestALiftedFenceWakesTheNextInLine(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		b, c := intent("b", api.Queued, "x"), intent("c", api.Queued, "x")
		b.ReadyAt, c.ReadyAt = far, far
		r.keep(b, c, intent("a", api.Sending, "x"))
		var line []string
		for _, rival := range r.facts(kernel.Wants{Fences: []string{"x"}, Intent: "new"}).Rivals {
			line = append(line, fmt.Sprint(rival.ID, " ", rival.Fencing))
		}
		prints(t, "the line", line, "[a true b false c false]")
		r.keep(intent("a", api.Verified, "x"), b) // a later write of b must not put it back to sleep
		ready := read(r, func(tx *Tx) []Pending { return tx.Pending(Ready, "bank", 9) })
		equal(t, "b is ready", ready[0].ID == "b" && ready[0].At.Before(far), true)
		equal(t, "c is not", ready[1], Pending{ID: "c", Action: "pay", State: api.Queued, At: far})
		r.write((*Tx).Hurry)
		equal(t, "c is, once hurried", read(r, func(tx *Tx) bool { return tx.Pending(Ready, "bank", 9)[1].At.Before(far) }), true)
		prints(t, "connectors", read(r, func(tx *Tx) []string { return tx.Connectors(Ready) }), "[bank]")
	})
}

func TestQueuesSkipPostponeAndSetBack(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		past := time.Date(2020, 1, 1, 1, 0, 0, 0, time.UTC)
		a, b := intent("a", api.Queued, "x"), intent("b", api.Queued, "y")
		a.ReadyAt, b.ReadyAt, b.Terms.Action = past, past.Add(time.Minute), "pay.back"
		r.keep(a, b)
		queue := func(skip ...string) (all []string) {
			for _, p := range read(r, func(tx *Tx) []Pending { return tx.Pending(Ready, "bank", 9, skip...) }) {
				all = append(all, p.ID+p.At.Format(" 15:04"))
			}
			return all
		}
		prints(t, "without pay", queue("other", "pay"), "[b 01:01]")
		r.write(func(tx *Tx) { tx.Postpone(Ready, "a", past.Add(2*time.Minute)); tx.Postpone(Ready, "b", past) })
		prints(t, "postponed", queue(), "[b 01:01 a 01:02]")
		r.write(func(tx *Tx) { tx.ExtendNotBefore("bank", past); tx.setQueuesBack(time.Hour) })
		prints(t, "set back", queue(), "[b 00:01 a 00:02]")
		equal(t, "the rate limit", read(r, func(tx *Tx) time.Time { return tx.NotBefore("bank") }), past.Add(-time.Hour))
	})
}

func TestFacts(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		repeat, undo, void := intent("repeat", api.Queued, "x"), intent("undo", api.Verified, "y"), intent("void", api.Stopped, "x")
		repeat.RepeatOf, undo.Undoes, void.Undoes, void.Normal.Consequence = "a", "a", "a", "of-a"
		r.keep(intent("a", api.Verified, "x", "y"), void, repeat, undo, intent("apart", api.Queued, "z"))
		r.write(func(tx *Tx) {
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: "root", Terms: api.Terms{Uses: new(int64(5))}}}, "1")
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: "child", Ancestors: []api.Holder{{Grant: "root"}}}}, "2")
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: "orphan", Ancestors: []api.Holder{{Grant: "gone"}}}}, "3")
			tx.PutPerson(api.Person{ID: "person:clerk", Roles: []string{"clerk"}}, "4")
			tx.PutHalt(api.Halt{Connector: "bank"})
			tx.Record(kernel.Event{Subject: "x", Story: &kernel.Story{}, Marks: []kernel.Mark{{Kind: kernel.ByStateHash, Value: "hash"}}, Content: canon.Object{"facts": canon.Object{"version": 31}}})
		})
		f := r.facts(kernel.Wants{
			Intent: "repeat", Grant: "child", People: []string{"person:clerk", "person:gone"}, Consequence: "of-a", Fences: []string{"x", "y"},
			RepeatOf: "a", Undoes: "a", StateHash: "hash", History: true, Halts: true,
		})
		prints(t, "grants", []any{f.Grants[0].ID, f.Grants[1].ID, f.Used}, "[child root map[root:0]]")
		prints(t, "roles", f.Roles, "map[person:clerk:[clerk]]")
		prints(t, "relatives", idsOf([]*kernel.Intent{f.Earlier.Intent, f.Repeated, f.Successor, f.Compensation}), "[a a repeat undo]")
		prints(t, "sequel", f.Earlier.Sequel, "{verified [queued verified]}")
		prints(t, "history", idsOf(f.History), "[undo void a]")
		prints(t, "rivals, halts, seen", []any{f.Rivals, f.Halts[0].Connector, f.Seen.Facts}, "[[] bank map[version:31]]")
		equal(t, "a broken chain of grants", r.facts(kernel.Wants{Grant: "orphan"}).Grants, nil)
		equal(t, "the time", time.Since(f.Now).Abs() < time.Hour, true)
	})
}

func TestPaging(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		for n := range 6 {
			id := fmt.Sprint(n)
			r.keep(intent(id, []api.State{api.Queued, api.Verified, api.Failed}[n%3]))
			r.write(func(tx *Tx) {
				tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: id}}, id)
				tx.Record(kernel.Event{Subject: "s", Data: canon.Object{"n": n}}, kernel.Event{Subject: "other"})
			})
		}
		intents := func(states ...api.State) func(*Tx, int64, int) ([]*kernel.Intent, int64) {
			return func(tx *Tx, cursor int64, limit int) ([]*kernel.Intent, int64) {
				return tx.Intents(states, cursor, limit)
			}
		}
		id := func(i *kernel.Intent) string { return i.ID }
		prints(t, "all", pages(r, 4, intents(), id), "[[5 4 3 2] [1 0]]")
		prints(t, "two states, ending on a full page", pages(r, 2, intents(api.Queued, api.Failed), id), "[[5 3] [2 0]]")
		prints(t, "none", pages(r, 2, intents(api.Unknown), id), "[[]]")
		prints(t, "grants", pages(r, 3, func(tx *Tx, cursor int64, limit int) ([]*kernel.Grant, int64) { return tx.Grants(false, cursor, limit) }, func(g *kernel.Grant) string { return g.ID }), "[[5 4 3] [2 1 0]]")
		timeline := func(tx *Tx, cursor int64, limit int) ([]*api.Event, int64) { return tx.Timeline("s", cursor, limit) }
		prints(t, "events", pages(r, 5, timeline, func(e *api.Event) string { return string(e.Data[5:6]) }), "[[0 1 2 3 4] [5]]")
	})
}

func pages[T any](r rig, limit int, list func(*Tx, int64, int) ([]*T, int64), name func(*T) string) (all [][]string) {
	for cursor := int64(0); all == nil || cursor != 0; {
		var names []string
		for _, item := range read(r, func(tx *Tx) (page []*T) { page, cursor = list(tx, cursor, limit); return page }) {
			names = append(names, name(item))
		}
		all = append(all, names)
	}
	return all
}
