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

// Pay proposes a payment. Over 500 it needs two controllers, and the budget is 2000.
func Pay(invoice, account string, pounds int) api.Proposal {
	return api.Proposal{Action: "pay", Args: fmt.Appendf(nil, `{"invoice":%q,"account":%q,"amount":{"currency":"GBP","value":"%d"}}`, invoice, account, pounds)}
}

// Do proposes one of the actions that take a text.
func Do(action string, text any) api.Proposal {
	return api.Proposal{Action: action, Args: fmt.Appendf(nil, `{"text":"%v"}`, text)}
}

// Outcome sums up a decision, as in "200 verified" or "403 budget_exhausted".
func Outcome(d api.Decision) string {
	switch {
	case d.Intent != nil:
		return fmt.Sprint(d.Status(), " ", d.Intent.State)
	case len(d.Reasons) > 0:
		return fmt.Sprint(d.Status(), " ", d.Reasons[0].Code)
	}
	return fmt.Sprint(d.Status())
}

// Status is the status of a call's problem, or zero if it had none.
func Status[T any](_ T, err error) int {
	if problem, is := errors.AsType[*api.Problem](err); is {
		return problem.Status
	}
	return 0
}

// Check ends the test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is [Check] for a call that gives a value too: Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Want compares values, with spaces between them, by how they print.
func Want(t testing.TB, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSuffix(fmt.Sprintln(got...), "\n"); text != want {
		t.Errorf("got %.2000s, want %s", text, want)
	}
}

// Receive takes the next value from a channel.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatal("nothing came")
	}
	return value
}

// Later runs a call in the background, and gives its value.
func Later[T any](call func() T) <-chan T {
	value := make(chan T, 1)
	go func() { value <- call() }()
	return value
}

// Parked returns once so many goroutines wait in a select of the named function.
// Nothing else tells a request that is waiting from one that has yet to arrive.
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
	t.Fatalf("never were %d goroutines waiting in %s", count, function)
}
