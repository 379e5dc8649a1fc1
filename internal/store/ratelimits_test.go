package store

import (
	"testing"
	"time"
)

func TestNotBeforeOnlyMovesLater(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		notBefore := func(name string) time.Time {
			return read(r, func(tx *ReadTx) (time.Time, error) { return tx.NotBefore(name) })
		}
		start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		for _, c := range []struct{ asked, want time.Duration }{
			{time.Minute, time.Minute}, {1500 * time.Millisecond, time.Minute}, {time.Hour, time.Hour},
		} {
			r.write(func(tx *WriteTx) { tx.ExtendNotBefore("bank", start.Add(c.asked)) })
			equal(t, "the wait", notBefore("bank").Sub(start), c.want)
		}
		equal(t, "another connector has none", notBefore("erp").IsZero(), true)
	})
}
