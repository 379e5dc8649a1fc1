package connectortest

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
)

// WantOutcome ends the test unless a call got this far, with this detail, and has a result only if it was answered.
func WantOutcome(t testing.TB, got connector.Outcome, delivery connector.Delivery, detail string) {
	t.Helper()
	if got.Delivery != delivery || got.Detail != detail || (got.Result != nil) != (delivery == connector.Answered) {
		t.Fatalf("got %v, %q, result %.200v; want %v, %q", got.Delivery, got.Detail, got.Result, delivery, detail)
	}
}

// Await looks again and again at something outside the process, and ends the test if that does not come to hold in time.
func Await(t testing.TB, within time.Duration, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(within); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("still waiting for ", what)
		}
	}
}
