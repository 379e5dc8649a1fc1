package engine

import (
	"testing"
	"testing/synctest"
)

func TestSendSemaphoreIsFIFO(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		semaphore := newSendSemaphore(func(string) int { return 1 })
		newSlot := func() *sendSlot { return semaphore.newSlot("bank") }
		holder, first, second, fresh := newSlot(), newSlot(), newSlot(), newSlot()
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
				t.Fatal("the slot did not go to the longest waiter alone")
			}
			holder = next
		}
		holder.release()
		if !fresh.tryAcquire() {
			t.Fatal("a slot was refused although nobody was waiting")
		}
	})
}
