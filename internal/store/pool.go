package store

import (
	"context"
	"errors"
	"time"
)

var errClosed = errors.New("the store is closed")

// statement is a query with its arguments. Each row is scanned into the same places, and row is then called.
type statement struct {
	query      string
	args, into []any
	row        func()
}

// conn is one connection, with its prepared statements.
type conn interface {
	// send has a statement run after those that were sent before it, at the next flush at the latest.
	send(statement) error
	// flush waits for all that was sent.
	flush() error
	// rollback drops what has not run yet, and ends the transaction.
	rollback() error
	// dead reports whether it has failed before any statement of this transaction was answered.
	dead() bool
	close()
}

// pool lends up to a fixed number of connections, and opens one only when none is idle.
type pool struct {
	open func(context.Context) (conn, error)
	idle chan conn
	room chan struct{} // one for each that may yet be opened
}

// errNoRoom is what open wraps when the database has all the connections that it takes.
var errNoRoom = errors.New("the database takes no more connections")

const (
	roomPause = 100 * time.Millisecond
	roomTries = 50
)

func newPool(size int, open func(context.Context) (conn, error)) *pool {
	p := &pool{open, make(chan conn, size), make(chan struct{}, size)}
	for range size {
		p.room <- struct{}{}
	}
	return p
}

// take gives a connection, and says whether it has lain in the pool.
func (p *pool) take(ctx context.Context) (c conn, kept bool, err error) {
	if ctx.Err() != nil { // select would choose at random
		return nil, false, ctx.Err()
	}
	select {
	case c = <-p.idle:
		return c, true, nil
	default:
	}
	select {
	case <-ctx.Done():
		return nil, false, ctx.Err()
	case c = <-p.idle:
		return c, true, nil
	case _, open := <-p.room:
		if !open {
			return nil, false, errClosed
		}
	}
	if c, kept, err = p.grow(ctx); kept || err != nil {
		p.room <- struct{}{}
	}
	return c, kept, err
}

// grow opens a connection. While the database has no room for it, one that comes back will do.
func (p *pool) grow(ctx context.Context) (c conn, kept bool, err error) {
	for tries := 1; ; tries++ {
		if c, err = p.open(ctx); !errors.Is(err, errNoRoom) || tries == roomTries {
			return c, false, err
		}
		select {
		case c = <-p.idle:
			return c, true, nil
		case <-time.After(roomPause):
		}
	}
}

// transact runs op between begin and a commit, or by itself if begin is empty. Once
// it has a connection it pays no heed to ctx: a caller that leaves must not cut a
// commit short, or nobody would act on it.
func (p *pool) transact(ctx context.Context, begin string, op func(conn) error) error {
	for {
		c, kept, err := p.take(ctx)
		if err != nil {
			return err
		}
		if err = within(c, begin, op); err == nil {
			p.idle <- c
			return nil
		}
		stale := kept && c.dead() // it died while it lay in the pool
		if c.rollback() == nil {
			p.idle <- c
		} else {
			c.close()
			p.room <- struct{}{}
		}
		if !stale {
			return err
		}
	}
}

func within(c conn, begin string, op func(conn) error) (err error) {
	if begin != "" {
		err = c.send(statement{query: begin})
	}
	if err == nil {
		err = op(c)
	}
	if err == nil && begin != "" {
		err = c.send(statement{query: commit})
	}
	if err != nil {
		return err
	}
	return c.flush()
}

const commit = "COMMIT"

func (p *pool) close() {
	for range cap(p.room) {
		select {
		case c := <-p.idle:
			c.close()
		case <-p.room:
		}
	}
	close(p.room)
}
