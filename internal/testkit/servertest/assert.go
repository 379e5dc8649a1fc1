package servertest

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Status returns the HTTP status of a call's [api.Problem], or zero if the call returned none.
func Status[T any](_ T, err error) int {
	if problem, is := errors.AsType[*api.Problem](err); is {
		return problem.Status
	}
	return 0
}

// Check fails the test at once if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is [Check] for a call that also returns a value: Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Want prints the values with spaces between them, and checks that the result equals want.
func Want(t testing.TB, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSuffix(fmt.Sprintln(got...), "\n"); text != want {
		t.Errorf("got %.2000s, want %s", text, want)
	}
}

// Receive returns the next value from a channel, and fails the test if none arrives within [Patience].
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatal("timed out waiting to receive from a channel")
	}
	return value
}

// Later runs call in a goroutine, and returns a channel that receives its result.
func Later[T any](call func() T) <-chan T {
	value := make(chan T, 1)
	go func() { value <- call() }()
	return value
}

// Parked waits until exactly count goroutines are blocked in a select in the named function. There is no other way to
// tell a request that is waiting from one that has not yet arrived.
func Parked(t testing.TB, function string, count int) {
	t.Helper()
	stacks := make([]byte, 4<<20)
	for limit := time.Now().Add(Patience); time.Now().Before(limit); time.Sleep(5 * time.Millisecond) {
		parked := 0
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if lines := strings.SplitN(stack, "\n", 3); strings.Contains(lines[0], "[select") && strings.Contains(lines[1], function+"(") {
				parked++
			}
		}
		if parked == count {
			return
		}
	}
	t.Fatalf("timed out waiting for %d goroutines to block in %s", count, function)
}
