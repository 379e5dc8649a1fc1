package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/puddle/v2"
)

// reservedConns is how many connections are reserved for priority reads and the readiness check, which uses at most one.
const reservedConns = 2

type priorityKey struct{}

// WithPriority marks the context of a halt or a revocation. Its reads use reserved connections, so that they do not wait
// behind other reads. An exclusive write never waits behind others, with or without this.
func WithPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, true)
}

func hasPriority(ctx context.Context) bool { return ctx.Value(priorityKey{}) != nil }

// pool lends up to a fixed number of connections, and opens one only when none is idle. Puddle does the pooling. This
// type adds a health check, one retry on a dead connection, and waiting when the database has no connections to spare.
type pool struct {
	conns *puddle.Pool[conn]
	// handoff passes a connection to a caller for whom the database refused to open one. That caller is not in puddle's
	// queue.
	handoff chan *puddle.Resource[conn]
	// onBroken is called when a connection turns out to be broken.
	onBroken func()
}

const tooManyConnsRetryDelay = 100 * time.Millisecond

func newPool(size int32, open func(context.Context) (conn, error), onBroken func()) *pool {
	conns, _ := puddle.NewPool(&puddle.Config[conn]{Constructor: open, Destructor: conn.close, MaxSize: size}) // it refuses only a size below 1
	return &pool{conns, make(chan *puddle.Resource[conn]), onBroken}
}

// use lends a connection to work. Once it has one it ignores ctx: a caller that goes away must not interrupt a commit,
// or nobody would act on the result. Work is retried only if its connection broke before the database had answered, and
// so before any commit was sent. A commit whose outcome is unknown is never repeated.
func (p *pool) use(ctx context.Context, work func(conn) error) error {
	retry, err := p.useOnce(ctx, work)
	if retry {
		_, err = p.useOnce(ctx, work)
	}
	return err
}

func (p *pool) useOnce(ctx context.Context, work func(conn) error) (retry bool, err error) {
	res, err := p.acquire(ctx)
	if err != nil {
		return false, err
	}
	defer p.release(res)
	c := res.Value()
	err = work(c)
	return err != nil && c.isBroken() && !c.hasResponded(), err
}

// transact runs op in a transaction, on a connection of the pool.
func (p *pool) transact(ctx context.Context, begin string, op func(conn) error) error {
	return p.use(ctx, func(c conn) error { return transact(c, begin, op) })
}

// acquire returns a connection that was in use a moment ago, or has just answered a ping.
func (p *pool) acquire(ctx context.Context) (*puddle.Resource[conn], error) {
	bounded, cancel := context.WithTimeout(ctx, timeouts.acquire)
	defer cancel()
	for began := time.Now(); ; {
		res, err := p.conns.Acquire(bounded)
		switch {
		case err == nil:
			if res.IdleDuration() > timeouts.idle {
				res.Value().ping()
			}
			if !res.Value().isBroken() {
				return res, nil
			}
			p.release(res)
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case bounded.Err() != nil:
			return nil, fmt.Errorf("%w: no connection came free within %s", ErrBusy, timeouts.acquire)
		case errors.Is(err, puddle.ErrClosedPool):
			return nil, errClosed
		case errors.Is(err, errTooManyConns) && time.Since(began) < timeouts.noRoom:
			select {
			case res := <-p.handoff:
				return res, nil
			case <-time.After(tooManyConnsRetryDelay):
			}
		default:
			return nil, err
		}
	}
}

func (p *pool) release(res *puddle.Resource[conn]) {
	if res.Value().isBroken() {
		p.onBroken()
		res.Destroy()
		return
	}
	select {
	case p.handoff <- res:
	default:
		res.Release()
	}
}

// close waits for the connections that are in use, and closes them all.
func (p *pool) close() { p.conns.Close() }
