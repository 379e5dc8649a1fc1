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

type quiet struct{ conn }

func (quiet) begin(string) error { return nil }
func (quiet) commit() error      { return nil }
func (quiet) ping()              {}
func (quiet) broken() bool       { return false }
func (quiet) close()             {}

// limited is a pool of 12 on a database that takes so many connections.
func limited(most int64) (*pool, *atomic.Int64) {
	var opened atomic.Int64
	return newPool(12, func(context.Context) (conn, error) {
		if opened.Add(1) > most {
			opened.Add(-1)
			return nil, errNoRoom
		}
		return quiet{}, nil
	}, func() {}), &opened
}

func TestAPoolOpensOnlyWhatItNeedsAndMakesDoWithLess(t *testing.T) {
	for _, c := range []struct{ takes, together, opens int64 }{{100, 1, 1}, {100, 5, 5}, {100, 30, 12}, {2, 30, 2}} {
		synctest.Test(t, func(t *testing.T) {
			p, opened := limited(c.takes)
			defer p.close()
			var work errgroup.Group
			work.SetLimit(int(c.together))
			for range 60 {
				work.Go(func() error {
					return p.transact(t.Context(), "", func(conn) error { time.Sleep(time.Millisecond); return nil })
				})
			}
			if err := work.Wait(); err != nil || opened.Load() != c.opens {
				t.Errorf("%+v opened %d: %v", c, opened.Load(), err)
			}
		})
	}
}

func TestAPoolWithNoConnectionGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := limited(0)
		if err := p.transact(t.Context(), "", nil); !errors.Is(err, errNoRoom) {
			t.Error(err)
		}
		p.close()
		if err := p.transact(t.Context(), "", nil); !errors.Is(err, errClosed) {
			t.Error(err)
		}
	})
}
