package bench

import (
	"cmp"
	"context"
	"database/sql"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/ncruces/go-sqlite3/driver" // the one that Doorsill uses
)

const (
	floorTable = `CREATE TABLE effects (invoice TEXT PRIMARY KEY, state TEXT NOT NULL, seen TEXT NOT NULL)`
	floorWrite = `INSERT INTO effects VALUES ($1, $2, $3) ON CONFLICT (invoice) DO UPDATE SET state = $2, seen = $3`
)

func isPostgres(database string) bool { return strings.HasPrefix(database, "postgres://") }

// commit stores a row, and returns once it is on disk.
type commit func(ctx context.Context, row ...any) error

// Floor is the baseline: a minimal durable relay that makes the three calls, with one commit before the write and one
// after the readback.
func Floor(ctx context.Context, target, database string) (http.Handler, error) {
	open := groupingSQLite
	if isPostgres(database) {
		open = pooledPostgres
	}
	keep, err := open(ctx, database)
	return paymentHandler(func(ctx context.Context, p payment) (seen []byte, err error) {
		for k, step := range p.steps(target) {
			seen, err = step(ctx)
			if err == nil && k != 1 {
				err = keep(ctx, p.Args.Invoice, [...]string{0: "sending", 2: "verified"}[k], string(seen))
			}
			if err != nil {
				return nil, err
			}
		}
		return seen, nil
	}), err
}

// pooledPostgres leaves group commit to the server, which flushes its log once for all waiting transactions.
func pooledPostgres(ctx context.Context, url string) (commit, error) {
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=16")
	if err == nil {
		_, err = pool.Exec(ctx, floorTable)
	}
	return func(ctx context.Context, row ...any) error {
		_, err := pool.Exec(ctx, floorWrite, row...)
		return err
	}, err
}

// groupingSQLite implements group commit: one writer commits all waiting rows with one fsync.
func groupingSQLite(ctx context.Context, path string) (commit, error) {
	db, err := sql.Open("sqlite3", "file:"+path+"?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err == nil {
		_, err = db.ExecContext(ctx, floorTable)
	}
	if err != nil {
		return nil, err
	}
	write, err := db.PrepareContext(ctx, floorWrite)
	type job struct {
		row  []any
		done chan error
	}
	queue := make(chan job, 1024)
	go func() {
		for first := range queue {
			group := []job{first}
			for len(queue) > 0 {
				group = append(group, <-queue)
			}
			tx, err := db.Begin()
			if err == nil {
				prepared := tx.Stmt(write)
				for _, j := range group {
					_, failure := prepared.Exec(j.row...)
					err = cmp.Or(err, failure)
				}
				commitErr := tx.Commit()
				err = cmp.Or(err, commitErr)
			}
			for _, j := range group {
				j.done <- err
			}
		}
	}()
	return func(_ context.Context, row ...any) error {
		j := job{row, make(chan error, 1)}
		queue <- j
		return <-j.done
	}, err
}
