package store

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// Connections of one replica, besides the two that carry signals. Reads have
// their own, so that writes which wait for a lock cannot keep them out.
const (
	postgresWriters = 12
	postgresReaders = 4
)

// postgres runs each operation in a transaction of its own, beside those of any
// number of replicas. Advisory locks order them, because a consequence or a
// fence must be locked before it has a row.
type postgres struct {
	reader, writer *pool
	*relay
	closing sync.Once
}

// errURL stands in for the driver's error, which quotes the URL.
var errURL = errors.New("the database URL cannot be read; write postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded")

func openPostgres(ctx context.Context, url string, hub *signals) (engine, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(prepareSession))
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err == nil {
		err = migrate(ctx, goose.DialectPostgres, "postgres", db, goose.WithSessionLocker(locker))
	}
	if err = errors.Join(err, db.Close()); err != nil {
		return nil, fmt.Errorf("the database %s at %s cannot be opened: %w", config.Database, config.Host, err)
	}
	open := func(ctx context.Context) (conn, error) {
		c, err := pgx.ConnectConfig(ctx, config)
		if refusal, is := errors.AsType[*pgconn.PgError](err); is && refusal.Code == "53300" {
			return nil, fmt.Errorf("%w: %w", errNoRoom, err)
		} else if err != nil {
			return nil, err
		}
		if err := prepareSession(ctx, c); err != nil {
			return nil, errors.Join(err, c.Close(ctx))
		}
		return &pipeline{Conn: c}, nil
	}
	return &postgres{reader: newPool(postgresReaders, open), writer: newPool(postgresWriters, open), relay: startRelay(config, hub)}, nil
}

// prepareSession makes sure that a commit is on disk, and that a replica which
// has frozen does not keep its locks.
func prepareSession(ctx context.Context, c *pgx.Conn) error {
	_, err := c.Exec(ctx, `SET idle_in_transaction_session_timeout = '15s'; SET lock_timeout = '30s';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local', 'remote_write')`)
	return err
}

func (e *postgres) view(ctx context.Context, whole bool, op func(conn) error) error {
	if !whole {
		return e.reader.transact(ctx, "", op)
	}
	return e.reader.transact(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", op)
}

func (e *postgres) write(ctx context.Context, exclusive bool, op func(conn) error) func() error {
	// A lock of two numbers is apart from all locks of one.
	enter := `SELECT pg_advisory_xact_lock_shared(1685024626, 0)`
	if exclusive {
		enter = `SELECT pg_advisory_xact_lock(1685024626, 0)`
	}
	done := make(chan error, 1)
	go func() {
		for tries := 1; ; tries++ {
			// Each statement must see what was committed while we waited for a lock.
			err := e.writer.transact(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED", func(c conn) error {
				err := c.send(statement{query: enter})
				if exclusive && err == nil {
					err = c.flush()
				}
				if err != nil {
					return err
				}
				return op(c)
			})
			if !overtaken(err) || tries == 8 {
				done <- err
				return
			}
		}
	}()
	return func() error { return <-done }
}

// overtaken reports whether a write lost a deadlock, or the room in a meter, to another.
func overtaken(err error) bool {
	failure, is := errors.AsType[*pgconn.PgError](err)
	return is && (failure.Code == "40P01" || failure.Code == "23502" && failure.TableName == "meters")
}

func (e *postgres) lock(c conn, keys []string, now *int64) error {
	numbers := make([]int64, len(keys))
	for n, key := range keys {
		hash := fnv.New64a()
		hash.Write([]byte(key))
		numbers[n] = int64(hash.Sum64())
	}
	slices.Sort(numbers)
	return c.send(statement{query: clock + ` FROM (SELECT count(pg_advisory_xact_lock(key)) FROM unnest($1::bigint[]) AS key) AS locked`, args: []any{numbers}, into: []any{now}})
}

const clock = `SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint`

func (e *postgres) now(c conn, now *int64) error {
	return c.send(statement{query: clock, into: []any{now}})
}

// scrub leaves dead rows to autovacuum, and the write-ahead log to its operator.
func (e *postgres) scrub(context.Context) (bool, error) { return true, nil }

func (e *postgres) close() error {
	e.closing.Do(func() {
		e.reader.close()
		e.writer.close()
		e.stop()
	})
	return nil
}
