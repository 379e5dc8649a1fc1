package engine

import (
	"testing"
	"testing/synctest"
)

func TestSendSemaphoreIsFIFO(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newSendSemaphore(func(string) int { return 1 })
		claim := func() *sendSlot { return all.newSlot("bank") }
		holder, first, second, fresh := claim(), claim(), claim(), claim()
		if !holder.tryAcquire() {
			t.Fatal("a free slot was refused")
		}
		got := make(chan *sendSlot, 2)
		for _, s := range []*sendSlot{first, second} {
			go func() { _ = s.acquire(t.Context()); got <- s }()
			synctest.Wait()
		}
		for _, next := range []*sendSlot{first, second} {
			holder.release()
			holder.release()
			synctest.Wait()
			if fresh.tryAcquire() || len(got) != 1 || <-got != next {
				t.Fatal("the slot did not go to the one that had waited longest, and to no other")
			}
			holder = next
		}
		holder.release()
		if !fresh.tryAcquire() {
			t.Fatal("with nobody waiting, a new proposal has no slot")
		}
	})
}
