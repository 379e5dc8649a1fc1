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

// testStore is a store under test.
type testStore struct {
	*Store
	t     *testing.T
	where string
}

func tempDBPath(t *testing.T) string { return filepath.Join(t.TempDir(), "a b?#%.db") }

// openTestStore opens a database, or a new SQLite one.
func openTestStore(t *testing.T, where string) testStore {
	t.Helper()
	where = cmp.Or(where, tempDBPath(t))
	s, err := Open(t.Context(), where)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return testStore{s, t, where}
}

func onBothDatabases(t *testing.T, test func(*testing.T, testStore)) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, url string) { test(t, openTestStore(t, url)) })
}

func (r testStore) tryWrite(op func(*txn)) error {
	return r.txWrite(r.t.Context(), func(tx *txn) error { op(tx); return nil })
}

func (r testStore) write(op func(*txn)) {
	r.t.Helper()
	must(r.t, r.tryWrite(op))
}

func read[T any](r testStore, op func(*txn) T) (value T) {
	r.t.Helper()
	must(r.t, r.txRead(r.t.Context(), func(tx *txn) error { value = op(tx); return nil }))
	return value
}

func (r testStore) queryStrings(query string) (all []string) {
	r.t.Helper()
	for _, value := range read(r, func(tx *txn) []any { return queryColumn[any](tx, query) }) {
		all = append(all, fmt.Sprintf("%s", value))
	}
	return all
}

func (r testStore) facts(w kernel.FactQuery) (f kernel.Facts) {
	r.t.Helper()
	r.write(func(tx *txn) { f = tx.Facts(w) })
	return f
}

// tryPutIntent writes an intent as it is, in place of any with its id. No rule of the kernel stands in the way.
func (r testStore) tryPutIntent(i kernel.Intent) error {
	return r.tryWrite(func(tx *txn) {
		tx.Facts(kernel.FactQuery{Charges: i.Charges})
		i.Since = cmp.Or(i.Since, tx.Now())
		tx.indexEvent(kernel.Event{Subject: i.ID, Search: &kernel.SearchEntry{}})
		tx.Apply(&kernel.Change{Before: tx.Intent(i.ID), Intent: &i})
	})
}

func (r testStore) putIntents(all ...kernel.Intent) {
	r.t.Helper()
	for _, i := range all {
		must(r.t, r.tryPutIntent(i))
	}
}

// newIntent has a consequence of its own, and holds its fences if it is being sent.
func newIntent(id string, state api.State, resources ...string) kernel.Intent {
	return kernel.Intent{
		ID: id, State: state, Fencing: state == api.Sending, Origin: kernel.Origin{Grant: "grant", GrantExpires: farFuture},
		Terms:  kernel.Terms{Action: "pay", Connector: "bank", Effect: contract.Reversible},
		Normal: contract.Normalized{Consequence: "of-" + id, Resources: resources}, Attempts: attempts[state],
	}
}

var (
	farFuture = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	attempts  = map[api.State][]kernel.Attempt{api.Sending: {{Deadline: farFuture}}}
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

// checkString compares a value by how it prints.
func checkString(t *testing.T, what string, got any, want string) {
	t.Helper()
	equal(t, what, fmt.Sprint(got), want)
}
