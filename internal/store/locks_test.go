package store

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func TestAuthorityLockBlocksOnlyDependentWrites(t *testing.T) {
	t.Parallel()
	r := openTestStore(t, pgtest.Database(t))
	r.write(func(tx *WriteTx) {
		for id, ancestors := range map[string][]api.Holder{"parent": nil, "child": {{Grant: "parent"}}, "sibling": {{Grant: "parent"}}} {
			tx.AddGrant(&kernel.Grant{Grant: api.Grant{ID: id, Ancestors: ancestors, ExpiresAt: farFuture}}, id)
		}
	})
	lock := func(id string) error { return r.tryWrite(func(tx *WriteTx) { tx.LockAuthority(id) }) }
	for _, id := range []string{"child", "parent", "person:clerk"} {
		gating, commit, done := make(chan struct{}), make(chan struct{}), make(chan error, 2)
		go func() {
			done <- r.tryWrite(func(tx *WriteTx) {
				mustRead(tx.Facts(kernel.FactQuery{Grant: "child", People: []string{"person:clerk"}}))
				close(gating)
				<-commit
			})
		}()
		<-gating
		must(t, lock("sibling"))
		go func() { done <- lock(id) }()
		for len(done) == 0 && r.queryStrings(`SELECT locktype FROM pg_locks JOIN pg_database d ON d.oid = database WHERE NOT granted AND datname = current_database()`) == nil {
		}
		equal(t, "changes to "+id+" that have returned", len(done), 0)
		r.write(func(tx *WriteTx) { tx.Record() }) // any other write goes on
		close(commit)
		must(t, <-done)
		must(t, <-done)
	}
}

func TestTimeAfterAuthorityLockIsCheckedForClockSteps(t *testing.T) {
	t.Parallel()
	r := openTestStore(t, pgtest.Database(t))
	var ahead time.Duration
	r.Store = r.WithClock(func() time.Time { return time.Now().Add(ahead) })
	r.write(func(tx *WriteTx) { tx.Now() })
	ahead = time.Hour // to this process, the database's clock has been set back
	r.write(func(tx *WriteTx) {
		tx.ShareAuthority("grant")
		equal(t, "the backward steps", tx.clockSteps().Back.Round(10*time.Minute), time.Hour)
	})
}
