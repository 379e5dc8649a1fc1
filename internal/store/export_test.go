package store

import "context"

// WithFailingStatements returns a view of the store in which the database rejects each statement for which fail
// returns true. The error is a real one, so on PostgreSQL it surfaces only at the next flush.
func (s *Store) WithFailingStatements(fail func(query string, args []any) bool) *Store {
	view := *s
	view.backend = failingBackend{s.backend, fail}
	return &view
}

type failingBackend struct {
	backend
	fail func(string, []any) bool
}

func (b failingBackend) read(ctx context.Context, snapshot bool, op func(conn) error) error {
	return b.backend.read(ctx, snapshot, func(c conn) error { return op(failingConn{c, b.fail}) })
}

func (b failingBackend) write(ctx context.Context, exclusive bool, op func(conn) error) error {
	return b.backend.write(ctx, exclusive, func(c conn) error { return op(failingConn{c, b.fail}) })
}

type failingConn struct {
	conn
	fail func(string, []any) bool
}

func (c failingConn) send(s statement) error {
	if c.fail(s.query, s.args) {
		s = statement{query: `SELECT injected_failure()`}
	}
	return c.conn.send(s)
}
