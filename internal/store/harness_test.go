package store

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
	_ "github.com/doorsill/doorsill/internal/testkit/lessgc" // for speed
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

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

func (r testStore) tryWrite(op func(*WriteTx)) error {
	return r.Write(r.t.Context(), func(tx *WriteTx) error { op(tx); return nil })
}

func (r testStore) write(op func(*WriteTx)) {
	r.t.Helper()
	must(r.t, r.tryWrite(op))
}

// writeAsync starts a write. On SQLite it returns once that is queued, so the writer must be busy.
func (r testStore) writeAsync(op func(*WriteTx) error) (wait func() error) {
	return r.start(func() error { return r.Write(r.t.Context(), op) })
}

// start is writeAsync for any kind of write. It reports a panic as an error.
func (r testStore) start(write func() error) (wait func() error) {
	b, isSQLite := r.backend.(*sqliteBackend)
	queued := func() int { return len(b.queue) + len(b.urgent) }
	var before int
	if isSQLite {
		before = queued()
	}
	done := make(chan error, 1)
	go func() { done <- panicToError(write) }()
	for isSQLite && queued() == before && len(done) == 0 {
		runtime.Gosched()
	}
	return func() error { return <-done }
}

func panicToError(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}

func read[T any](r testStore, op func(*ReadTx) (T, error)) T {
	r.t.Helper()
	value, err := Get(r.t.Context(), r.Store, op)
	must(r.t, err)
	return value
}

// mustRead unwraps the result of a read that is not expected to fail.
func mustRead[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r testStore) queryStrings(query string) (all []string) {
	r.t.Helper()
	for _, value := range read(r, func(tx *ReadTx) ([]any, error) { return queryColumn[any](tx, query) }) {
		all = append(all, fmt.Sprintf("%s", value))
	}
	return all
}

func (r testStore) facts(w kernel.FactQuery) (f kernel.Facts) {
	r.t.Helper()
	r.write(func(tx *WriteTx) { f = mustRead(tx.Facts(w)) })
	return f
}

// tryPutIntent writes an intent as it is, in place of any with its id. It bypasses the kernel.
func (r testStore) tryPutIntent(i kernel.Intent) error {
	return r.tryWrite(func(tx *WriteTx) {
		mustRead(tx.Facts(kernel.FactQuery{Charges: i.Charges})) // a meter is read before it is charged
		i.Since = cmp.Or(i.Since, tx.Now())
		tx.indexEvent(kernel.Event{Subject: i.ID, Search: &kernel.SearchEntry{}})
		tx.Apply(&kernel.Change{Before: mustRead(tx.Intent(i.ID)), Intent: &i})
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
		ID: id, State: state, HoldsFence: state == api.Sending, Origin: kernel.Origin{Grant: "grant", GrantExpires: farFuture},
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
