package store

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// rig is a store under test.
type rig struct {
	*Store
	t     *testing.T
	where string
}

func newFile(t *testing.T) string { return filepath.Join(t.TempDir(), "a b?#%.db") }

// openRig opens a database, or a new SQLite one.
func openRig(t *testing.T, where string) rig {
	t.Helper()
	where = cmp.Or(where, newFile(t))
	s, err := Open(t.Context(), where)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return rig{s, t, where}
}

func onBoth(t *testing.T, test func(*testing.T, rig)) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, url string) { test(t, openRig(t, url)) })
}

func (r rig) try(op func(*Tx)) error {
	return r.Write(r.t.Context(), func(tx *Tx) error { op(tx); return nil })
}

func (r rig) write(op func(*Tx)) {
	r.t.Helper()
	must(r.t, r.try(op))
}

func read[T any](r rig, op func(*Tx) T) (value T) {
	r.t.Helper()
	must(r.t, r.View(r.t.Context(), func(tx *Tx) error { value = op(tx); return nil }))
	return value
}

func (r rig) texts(query string) (all []string) {
	r.t.Helper()
	for _, value := range read(r, func(tx *Tx) []any { return column[any](tx, query) }) {
		all = append(all, fmt.Sprintf("%s", value))
	}
	return all
}

func (r rig) facts(w kernel.Wants) (f kernel.Facts) {
	r.t.Helper()
	r.write(func(tx *Tx) { f = tx.Facts(w) })
	return f
}

// put writes an intent as it is, in place of any with its id. No rule of the kernel stands in the way.
func (r rig) put(i kernel.Intent) error {
	return r.try(func(tx *Tx) {
		tx.Facts(kernel.Wants{Charges: i.Charges})
		i.Since = cmp.Or(i.Since, tx.Now())
		tx.index(kernel.Event{Subject: i.ID, Story: &kernel.Story{}})
		tx.Apply(&kernel.Change{Before: tx.Intent(i.ID), Intent: &i})
	})
}

func (r rig) keep(all ...kernel.Intent) {
	r.t.Helper()
	for _, i := range all {
		must(r.t, r.put(i))
	}
}

// intent has a consequence of its own, and holds its fences if it is being sent.
func intent(id string, state api.State, resources ...string) kernel.Intent {
	return kernel.Intent{
		ID: id, State: state, Fencing: state == api.Sending, Origin: kernel.Origin{Grant: "grant", GrantExpires: far},
		Terms:  kernel.Terms{Action: "pay", Connector: "bank", Effect: contract.Reversible},
		Normal: contract.Normal{Consequence: "of-" + id, Resources: resources}, Attempts: attempts[state],
	}
}

var (
	far      = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	attempts = map[api.State][]kernel.Attempt{api.Sending: {{Deadline: far}}}
)

func idsOf(intents []*kernel.Intent) (all []string) {
	for _, i := range intents {
		all = append(all, i.ID)
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// prints compares a value by how it prints.
func prints(t *testing.T, what string, got any, want string) {
	t.Helper()
	equal(t, what, fmt.Sprint(got), want)
}
