package store

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

type fakeConn struct{ conn }

func (fakeConn) begin(string) error { return nil }
func (fakeConn) commit() error      { return nil }
func (fakeConn) ping()              {}
func (fakeConn) isBroken() bool     { return false }
func (fakeConn) close()             {}

// newLimitedPool returns a pool of 12 on a database that accepts only limit connections.
func newLimitedPool(limit int64) (*pool, *atomic.Int64) {
	var opened atomic.Int64
	return newPool(12, func(context.Context) (conn, error) {
		count := opened.Add(1)
		if count > limit {
			opened.Add(-1)
			return nil, errTooManyConns
		}
		return fakeConn{}, nil
	}, func() {}), &opened
}

func TestPoolOpensLazilyAndSharesLimitedConnections(t *testing.T) {
	for _, c := range []struct{ limit, callers, wantOpened int64 }{{100, 1, 1}, {100, 5, 5}, {100, 30, 12}, {2, 30, 2}} {
		synctest.Test(t, func(t *testing.T) {
			p, opened := newLimitedPool(c.limit)
			defer p.close()
			var work errgroup.Group
			work.SetLimit(int(c.callers))
			for range 60 {
				work.Go(func() error {
					return p.transact(t.Context(), "", func(conn) error { time.Sleep(time.Millisecond); return nil })
				})
			}
			if err := work.Wait(); err != nil || opened.Load() != c.wantOpened {
				t.Errorf("%+v opened %d: %v", c, opened.Load(), err)
			}
		})
	}
}

func TestPoolFailsWhenNoConnectionOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := newLimitedPool(0)
		if err := p.transact(t.Context(), "", nil); !errors.Is(err, errTooManyConns) {
			t.Error(err)
		}
		p.close()
		if err := p.transact(t.Context(), "", nil); !errors.Is(err, errClosed) {
			t.Error(err)
		}
	})
}
