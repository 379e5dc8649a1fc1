package store

import (
	"context"
	"errors"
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

// pool lends a fixed number of connections.
type pool struct {
	open  func(context.Context) (conn, error)
	slots chan conn // nil stands for one that is yet to be opened
}

func newPool(size int, open func(context.Context) (conn, error)) *pool {
	p := &pool{open, make(chan conn, size)}
	for range size {
		p.slots <- nil
	}
	return p
}

// transact runs op between begin and a commit, or by itself if begin is empty. Once
// it has a connection it pays no heed to ctx: a caller that leaves must not cut a
// commit short, or nobody would act on it.
func (p *pool) transact(ctx context.Context, begin string, op func(conn) error) (err error) {
	if ctx.Err() != nil { // select would choose at random
		return ctx.Err()
	}
	var c conn
	var open bool
	select {
	case <-ctx.Done():
		return ctx.Err()
	case c, open = <-p.slots:
		if !open {
			return errClosed
		}
	}
	defer func() { p.slots <- c }()
	for {
		kept := c != nil
		if !kept {
			if c, err = p.open(ctx); err != nil {
				return err
			}
		}
		if err = within(c, begin, op); err == nil {
			return nil
		}
		stale := kept && c.dead() // it died while it lay in the pool
		if c.rollback() != nil {
			c.close()
			c = nil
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
	for range cap(p.slots) {
		if c := <-p.slots; c != nil {
			c.close()
		}
	}
	close(p.slots)
}
