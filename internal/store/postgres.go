package store

import (
	"context"
	"fmt"
)

// These are the sizes of one replica's pools. It also has [reservedConns], and two connections for signals. Reads and
// exclusive writes have their own pools, so that writes which wait for a lock cannot block them.
const (
	postgresWriters    = 12
	postgresReaders    = 4
	postgresExclusives = 1
)

// postgresBackend runs each operation in its own transaction, concurrently with those of any number of replicas. It
// orders them with advisory locks, because a consequence or a fence must be locked before it has a row.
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
	b := &postgresBackend{}
	b.reader = newPool(postgresReaders, open, b.reconnect)
	b.writer = newPool(postgresWriters, open, b.reconnect)
	b.exclusive = newPool(postgresExclusives, open, b.reconnect)
	b.reserve = newPool(reservedConns, open, b.reconnect)
	if err := b.migrate(ctx); err != nil {
		b.closePools()
		return nil, fmt.Errorf("the database %s at %s cannot be opened: %w", d.config.Database, d.config.Host, err)
	}
	b.relay = startRelay(d, hub)
	return b, nil
}

func (b *postgresBackend) pools() []*pool { return []*pool{b.reader, b.writer, b.exclusive, b.reserve} }

// reconnect closes every connection as soon as it is idle. What broke one has often broken all, and finding that out
// one by one would take a timeout each.
func (b *postgresBackend) reconnect() {
	for _, p := range b.pools() {
		p.conns.Reset()
	}
}

func (b *postgresBackend) read(ctx context.Context, snapshot bool, op func(conn) error) error {
	from := b.reader
	if hasPriority(ctx) {
		from = b.reserve
	}
	if !snapshot {
		return from.transact(ctx, "", op)
	}
	return from.transact(ctx, beginSnapshot, op)
}

func (b *postgresBackend) write(ctx context.Context, exclusive bool, op func(conn) error) error {
	from := b.writer
	if exclusive {
		from = b.exclusive
	}
	return from.use(ctx, func(c conn) error { return writeLocked(ctx, c, exclusive, op) })
}

// probe takes no lock. It detects a server that has been made read-only since the connection was opened.
func (b *postgresBackend) probe(_ bool, op func(conn) error) error {
	return b.reserve.transact(context.Background(), "BEGIN", func(c conn) error {
		c.(*pgConn).configure()
		return op(c)
	})
}

const clockSQL = `SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint`

func (b *postgresBackend) now(c conn, now *int64) error {
	return c.send(statement{query: clockSQL, dest: []any{now}})
}

// scrub leaves dead rows to autovacuum, and the write-ahead log to its operator.
func (b *postgresBackend) scrub(context.Context) (bool, error) { return true, nil }

func (b *postgresBackend) close() error {
	b.closePools()
	b.stop()
	return nil
}

func (b *postgresBackend) closePools() {
	for _, p := range b.pools() {
		p.close()
	}
}
