package connectortest

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
)

// WantOutcome fails the test unless the outcome has this delivery and detail, and has a result only if it was answered.
func WantOutcome(t testing.TB, got connector.Outcome, delivery connector.Delivery, detail string) {
	t.Helper()
	if got.Delivery != delivery || got.Detail != detail || (got.Result != nil) != (delivery == connector.Answered) {
		t.Fatalf("got %v, %q, result %.200v; want %v, %q", got.Delivery, got.Detail, got.Result, delivery, detail)
	}
}

// Await polls a condition outside the process, and fails the test if it does not become true in time.
func Await(t testing.TB, within time.Duration, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(within); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("still waiting for ", what)
		}
	}
}
