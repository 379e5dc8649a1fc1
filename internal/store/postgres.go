package store

import (
	"context"
	"fmt"
)

// Connections of one replica, besides the reserved ones and the two that carry signals. Reads and
// exclusive writes have their own, so that writes which wait for a lock cannot keep them out.
const (
	postgresWriters    = 12
	postgresReaders    = 4
	postgresExclusives = 1
)

// postgresBackend runs each operation in a transaction of its own, beside those of any
// number of replicas. Advisory locks order them, because a consequence or a
// fence must be locked before it has a row.
type postgresBackend struct {
	reader, writer, exclusive, reserve *pool
	*relay
}

func openPostgres(ctx context.Context, url string, hub *signalHub) (backend, error) {
	d, err := newDialer(url)
	if err != nil {
		return nil, err
	}
	open := func(ctx context.Context) (conn, error) { return d.connect(ctx) }
	e := &postgresBackend{}
	e.reader = newPool(postgresReaders, open, e.reconnect)
	e.writer = newPool(postgresWriters, open, e.reconnect)
	e.exclusive = newPool(postgresExclusives, open, e.reconnect)
	e.reserve = newPool(reservedConns, open, e.reconnect)
	if err := e.migrate(ctx); err != nil {
		e.closePools()
		return nil, fmt.Errorf("the database %s at %s cannot be opened: %w", d.config.Database, d.config.Host, err)
	}
	e.relay = startRelay(d, hub)
	return e, nil
}

func (e *postgresBackend) pools() []*pool { return []*pool{e.reader, e.writer, e.exclusive, e.reserve} }

// reconnect drops every connection, once it is idle. What broke one has often
// broken all, and finding that out one by one would take a timeout each.
func (e *postgresBackend) reconnect() {
	for _, p := range e.pools() {
		p.conns.Reset()
	}
}

func (e *postgresBackend) read(ctx context.Context, whole bool, op func(conn) error) error {
	from := e.reader
	if hasPriority(ctx) {
		from = e.reserve
	}
	if !whole {
		return from.transact(ctx, "", op)
	}
	return from.transact(ctx, beginSnapshot, op)
}

func (e *postgresBackend) write(ctx context.Context, exclusive bool, op func(conn) error) func() error {
	from := e.writer
	if exclusive {
		from = e.exclusive
	}
	done := make(chan error, 1)
	go func() {
		done <- from.use(ctx, func(c conn) error { return writeLocked(ctx, c, exclusive, op) })
	}()
	return func() error { return <-done }
}

// probe takes no lock. It sees a server that has been made read-only since it connected.
func (e *postgresBackend) probe(_ bool, op func(conn) error) error {
	return e.reserve.transact(context.Background(), "BEGIN", func(c conn) error {
		c.(*pgConn).configure()
		return op(c)
	})
}

const clockSQL = `SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint`

func (e *postgresBackend) now(c conn, now *int64) error {
	return c.send(statement{query: clockSQL, dest: []any{now}})
}

// scrub leaves dead rows to autovacuum, and the write-ahead log to its operator.
func (e *postgresBackend) scrub(context.Context) (bool, error) { return true, nil }

func (e *postgresBackend) close() error {
	e.closePools()
	e.stop()
	return nil
}

func (e *postgresBackend) closePools() {
	for _, p := range e.pools() {
		p.close()
	}
}
