package engine

import (
	"testing"
	"testing/synctest"
)

func TestAFreedSlotGoesToTheLongestWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newSendSlots(func(string) int { return 1 })
		claim := func() *slot { return &slot{of: all, connector: "bank"} }
		holder, first, second, fresh := claim(), claim(), claim(), claim()
		if !holder.tryAcquire() {
			t.Fatal("a free slot was refused")
		}
		got := make(chan *slot, 2)
		for _, s := range []*slot{first, second} {
			go func() { _ = s.Acquire(t.Context()); got <- s }()
			synctest.Wait()
		}
		for _, next := range []*slot{first, second} {
			holder.Release()
			holder.Release()
			synctest.Wait()
			if fresh.tryAcquire() || len(got) != 1 || <-got != next {
				t.Fatal("the slot did not go to the one that had waited longest, and to no other")
			}
			holder = next
		}
		holder.Release()
		if !fresh.tryAcquire() {
			t.Fatal("with nobody waiting, a new proposal has no slot")
		}
	})
}
