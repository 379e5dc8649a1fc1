package main

import (
	"context"
	"os"
	"strings"
	"testing"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	if os.Getenv(runtimeFormat) != "" {
		main()
		return
	}
	m.Run()
}

func TestAReplacementFinishesTheCaseWithOneEffect(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	system, out := new(loans), new(strings.Builder)
	Want(t, "<nil> [waivers]", run(ctx, out, system), system.kinds())
	rest := out.String()
	for _, text := range []string{
		"agent:local reads it", "tried to pay my own fee, which was blocked", "waiver_record: awaiting_approval", "unknown",
		"is killed", "gemini", "waiver_record: paused", "doorsill_follow: unknown", "is back", "verified",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", text, out)
		}
	}
}
