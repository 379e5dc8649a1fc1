package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/puddle/v2"
)

var errClosed = errors.New("the store is closed")

// statement is a query with its arguments. Each row is scanned into the same places, and row is then called.
type statement struct {
	query      string
	args, dest []any
	onRow      func()
}

// conn is one connection, with its prepared statements.
type conn interface {
	// begin starts a transaction with this statement. If it is empty, each flush may be a transaction.
	begin(query string) error
	// send has a statement run after those that were sent before it, at the next flush at the latest.
	send(statement) error
	// flush waits for all that was sent.
	flush() error
	commit() error
	// rollback drops what has not run yet, and ends the transaction. If it cannot, the connection is broken.
	rollback()
	// allowSlow gives the rest of the transaction a longer timeout for each statement, and for each pause.
	allowSlow(time.Duration) error
	// ping finds out whether the connection is broken.
	ping()
	// isBroken reports whether the connection must not be used again.
	isBroken() bool
	// hasResponded reports whether the database has answered in this transaction. Until then no commit is sent.
	hasResponded() bool
	close()
}

// pool lends up to a fixed number of connections, and opens one only when none is idle.
type pool struct {
	conns *puddle.Pool[conn]
	// handoff passes a connection to a caller for whom the database had no room.
	handoff chan *puddle.Resource[conn]
	// onBroken is called when a connection turns out to be broken.
	onBroken func()
}

const tooManyConnsRetryDelay = 100 * time.Millisecond

func newPool(size int32, open func(context.Context) (conn, error), onBroken func()) *pool {
	conns, _ := puddle.NewPool(&puddle.Config[conn]{Constructor: open, Destructor: conn.close, MaxSize: size}) // it refuses only a size below 1
	return &pool{conns, make(chan *puddle.Resource[conn]), onBroken}
}

// use lends a connection to work. Once it has one it pays no heed to ctx: a caller that leaves must not
// cut a commit short, or nobody would act on it. Work runs again only if its connection broke before the
// database had answered, and so before any commit was sent.
func (p *pool) use(ctx context.Context, work func(conn) error) error {
	for tries := 1; ; tries++ {
		lent, err := p.acquire(ctx)
		if err != nil {
			return err
		}
		c := lent.Value()
		err = work(c)
		retry := err != nil && c.isBroken() && !c.hasResponded() && tries == 1
		p.release(lent)
		if !retry {
			return err
		}
	}
}

// transact runs op in a transaction, on a connection of the pool.
func (p *pool) transact(ctx context.Context, begin string, op func(conn) error) error {
	return p.use(ctx, func(c conn) error { return transact(c, begin, op) })
}

func transact(c conn, begin string, op func(conn) error) error {
	err := c.begin(begin)
	if err == nil {
		err = op(c)
	}
	if err == nil {
		err = c.commit()
	}
	if err != nil {
		c.rollback()
	}
	return err
}

// acquire gives a connection that was in use a moment ago, or has answered a ping.
func (p *pool) acquire(ctx context.Context) (*puddle.Resource[conn], error) {
	bounded, cancel := context.WithTimeout(ctx, timeouts.acquire)
	defer cancel()
	for began := time.Now(); ; {
		lent, err := p.conns.Acquire(bounded)
		switch {
		case err == nil:
			if lent.IdleDuration() > timeouts.idle {
				lent.Value().ping()
			}
			if !lent.Value().isBroken() {
				return lent, nil
			}
			p.release(lent)
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case bounded.Err() != nil:
			return nil, fmt.Errorf("%w: no connection came free within %s", ErrBusy, timeouts.acquire)
		case errors.Is(err, puddle.ErrClosedPool):
			return nil, errClosed
		case errors.Is(err, errTooManyConns) && time.Since(began) < timeouts.noRoom:
			select {
			case lent := <-p.handoff:
				return lent, nil
			case <-time.After(tooManyConnsRetryDelay):
			}
		default:
			return nil, err
		}
	}
}

func (p *pool) release(lent *puddle.Resource[conn]) {
	if lent.Value().isBroken() {
		p.onBroken()
		lent.Destroy()
		return
	}
	select {
	case p.handoff <- lent:
	default:
		lent.Release()
	}
}

// close waits for the connections that are lent.
func (p *pool) close() { p.conns.Close() }
