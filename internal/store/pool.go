package store

import (
	"context"
	"database/sql"
	"errors"
)

var errClosed = errors.New("the store is closed")

// pool lends a fixed number of connections. The one in database/sql would not
// let a connection keep its statements between transactions that we begin ourselves.
type pool struct {
	db    *sql.DB
	spell func(query string) string
	slots chan *conn // nil stands for one that is yet to be opened
}

func newPool(db *sql.DB, size int, spell func(string) string) *pool {
	p := &pool{db, spell, make(chan *conn, size)}
	for range size {
		p.slots <- nil
	}
	return p
}

// transact runs op between begin and a commit.
func (p *pool) transact(ctx context.Context, begin string, op func(*conn) error) (err error) {
	if ctx.Err() != nil { // select would choose at random
		return ctx.Err()
	}
	var c *conn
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
	if c, err = p.begin(ctx, c, begin); err != nil {
		return err
	}
	if err = op(c); err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil && c.exec("ROLLBACK") != nil {
		c.discard()
		c = nil
	}
	return err
}

// begin replaces a connection that has died while it lay in the pool.
func (p *pool) begin(ctx context.Context, c *conn, begin string) (*conn, error) {
	kept := c != nil
	if !kept {
		opened, err := p.db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		c = &conn{Conn: opened, spell: p.spell, statements: map[string]*sql.Stmt{}}
	}
	// A caller that leaves must not cut a commit short, or nobody would act on it.
	c.ctx = context.WithoutCancel(ctx)
	err := c.exec(begin)
	if err == nil {
		return c, nil
	}
	if c.discard(); kept {
		return p.begin(ctx, nil, begin)
	}
	return nil, err
}

func (p *pool) close() {
	for range cap(p.slots) {
		if c := <-p.slots; c != nil {
			c.discard()
		}
	}
	close(p.slots)
}
