package ratelimit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/doorsill/doorsill/internal/base/canon"
)

func TestSemaphoreLimitsEachOwnerToItsShare(t *testing.T) {
	p := NewSemaphore(100, 50)
	release := p.TryAcquire("greedy", 1000)
	if release == nil || p.TryAcquire("greedy", 1) != nil {
		t.Fatal("an amount past the share must be given, and take all of it")
	}
	if p.TryAcquire("modest", 26) != nil || p.TryAcquire("modest", 25) == nil {
		t.Error("a quarter must be left to others")
	}
	release()
	if p.Users("greedy") != 0 || p.TryAcquire("greedy", 50) == nil {
		t.Error("the share was not given back")
	}
}

func TestLastSlotsAreReservedForOwnersWithFew(t *testing.T) {
	s, taken := Slots{Total: 400}, 0
	for s.TryAcquire("greedy", 1) != nil {
		taken++
	}
	if taken != 300 || s.TryAcquire("modest", FewSlots) == nil || s.TryAcquire("modest", 1) != nil {
		t.Errorf("one owner took %d of 400, or another's part of the rest is wrong", taken)
	}
}

func TestRecentKeepsWhatIsUsed(t *testing.T) {
	var r Recent[int, int]
	r.Get(-1, func() int { return 7 })
	for n := range 3 * maxRecent {
		r.Get(n, func() int { return n })
		r.Find(-1)
	}
	_, stale := r.Find(0)
	if used, _ := r.Find(-1); used != 7 || stale {
		t.Errorf("the key in use has %d; the unused one is kept: %t", used, stale)
	}
}

func TestConcurrentCallersShareOneNewValue(t *testing.T) {
	var r Recent[string, *int]
	var creating sync.WaitGroup
	creating.Add(2)
	got := make(chan *int)
	for range 2 {
		go func() {
			got <- r.Get("caller", func() *int {
				creating.Done()
				creating.Wait()
				return new(int)
			})
		}()
	}
	if first, second := <-got, <-got; first != second {
		t.Error("two callers got different values for one key, so each would have its own rate limit")
	}
}

func TestGrowingAllocationsDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, errs := newBudget(100, 50, 0), make(chan error)
		var allocations []*allocation
		for range 5 {
			h := b.newAllocation(t.Context(), "a")
			if err := h.grow(10); err != nil {
				t.Fatal(err)
			}
			allocations = append(allocations, h)
		}
		for _, h := range allocations {
			go func() {
				err := errors.Join(h.grow(40), h.grow(40))
				h.release()
				errs <- err
			}()
		}
		for range allocations {
			if err := <-errs; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestMemoryCostIsAnUpperBound(t *testing.T) {
	for _, item := range []string{`{"":0}`, `{"":{"":{"":{}}}}`, `[[[]]]`, `0`, `"a"`, `{"id":12345,"status":"open","qty":1}`} {
		data := []byte("[" + strings.Repeat(item+",", 20_000) + "0]")
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		value, _ := canon.Parse(data)
		runtime.GC()
		runtime.ReadMemStats(&after)
		_, measured := measure(value)
		if took := int64(after.HeapAlloc) - int64(before.HeapAlloc); took > MemoryCost(data) || took > measured {
			t.Errorf("a list of %s took %d bytes; its cost is %d, and %d once decoded", item, took, MemoryCost(data), measured)
		}
	}
}

func TestDecodedSizeSkipsStringsOnly(t *testing.T) {
	for text, objects := range map[string]int64{`"{{\"{"`: 0, `{"\\":{}}`: 2, ": \"\ndata: {}": 1} {
		if got := DecodedSize([]byte(text)); got != objects*perObject {
			t.Errorf("%q: got %d, want %d objects", text, got, objects)
		}
	}
}

func receiveAnswer(ctx context.Context, answer []byte) error {
	incoming := Receive(ctx)
	defer incoming.Close()
	_, err := io.Copy(io.Discard, incoming.Reader(bytes.NewReader(answer)))
	return errors.Join(err, incoming.Decode(answer))
}

func TestLargeAnswersWaitForMemory(t *testing.T) {
	rows := []byte("[" + strings.Repeat(`{"id":1},`, 100_000) + "0]") // more than half a share
	for name, read := range map[string]func(context.Context) error{
		"reported": func(ctx context.Context) error { return receiveAnswer(ctx, rows) },
		"learned": func(ctx context.Context) error {
			return AnswerMemoryFrom(ctx).Expect("kind", func() any { return json.Number(strings.Repeat("1", 6<<20)) })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var holding atomic.Int64
			finish := make(chan struct{})
			for _, owner := range []string{"greedy", "greedy", "greedy", "modest"} {
				go func() {
					ctx, release := TrackAnswers(WithCaller(t.Context(), &Caller{Name: owner}))
					defer release()
					if err := read(ctx); err != nil {
						t.Error(err)
					}
					holding.Add(1)
					<-finish
				}()
			}
			synctest.Wait()
			if holding.Load() != 2 {
				t.Errorf("%s: %d hold an answer, want one of each owner", name, holding.Load())
			}
			close(finish)
			synctest.Wait()
		})
	}
}

func TestAnswerWithTooManyValuesIsRejected(t *testing.T) {
	ctx, release := TrackAnswers(t.Context())
	defer release()
	err := receiveAnswer(ctx, fmt.Appendf(nil, "[%s0]", strings.Repeat(`{"":0},`, 590_000)))
	if !errors.Is(err, ErrTooManyValues) {
		t.Errorf("got %v", err)
	}
}

func TestStalledAnswersDoNotBlockOtherConnectors(t *testing.T) {
	for name, c := range map[string]struct {
		arrived int
		healthy string
	}{"little has arrived": {200_000, "stalled"}, "all the room is taken": {3 << 20, "other"}} {
		synctest.Test(t, func(t *testing.T) {
			answerBytes, answerSlots = NewSemaphore(maxAnswerBytes, maxAnswerBytes/2), Recent[string, *Semaphore]{}
			var finished, arrived atomic.Int64
			read := func(owner, connector string, size int, end <-chan struct{}) {
				ctx, release := TrackAnswers(WithConnector(WithCaller(t.Context(), &Caller{Name: owner}), connector))
				defer release()
				incoming := Receive(ctx)
				defer incoming.Close()
				n, err := io.Copy(io.Discard, incoming.Reader(strings.NewReader(strings.Repeat("x", size))))
				if err != nil {
					t.Error(err)
				}
				arrived.Add(n)
				if end != nil {
					<-end
				}
				finished.Add(1)
			}
			end := make(chan struct{})
			for n := range 24 {
				go read(fmt.Sprint(n%3), "stalled", c.arrived, end)
			}
			synctest.Wait()
			if arrived.Load() > maxAnswerBytes+int64(connectorSlots*c.arrived)+48*smallAnswer {
				t.Errorf("%s: %d bytes are held", name, arrived.Load())
			}
			for range 4 {
				go read("0", c.healthy, 1<<20, nil)
			}
			synctest.Wait()
			if finished.Load() != 4 {
				t.Errorf("%s: %d of 4 healthy answers arrived", name, finished.Load())
			}
			close(end)
			synctest.Wait()
			if finished.Load() != 28 || answerBytes.Users("0\nstalled") != 0 {
				t.Errorf("%s: %d of 28 answers arrived, or room was not given back", name, finished.Load())
			}
		})
	}
}
