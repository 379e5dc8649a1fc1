package sim_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/doorsill/doorsill/e2e/sim"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/base/canon"
)

func TestEveryHistoryReplaysTheSame(t *testing.T) {
	t.Parallel()
	decisions := 0
	simulate(t, func(run func(uint64) sim.Result) {
		for n := range *histories / 3 {
			result := run(*firstSeed + n)
			// The test's context is cancelled from outside the bubble, so nothing in the bubble may wait on it.
			report, err := replay.Replay(context.Background(), bytes.NewReader(result.Export), replay.Options{Load: result.Options})
			if errors.Is(err, replay.ErrNoDecisions) { // every proposal was lost
				continue
			} else if err != nil {
				t.Fatal(*firstSeed+n, err)
			}
			decisions += report.Same
			// The record has no secret, so an undo that restores one cannot be replayed.
			changes := slices.DeleteFunc(slices.Collect(report.Changes()), func(c replay.Change) bool { return c.Missing == "a secret in its arguments" })
			if len(changes) > 0 || report.Same+report.Missing != report.Decisions {
				t.Errorf("seed %d: %s", *firstSeed+n, canon.Encode(changes))
			}
			if err := report.Close(); err != nil {
				t.Fatal(err)
			}
		}
	})
	t.Log(decisions, "decisions")
	if uint64(decisions) < *histories/3 {
		t.Error("too few decisions were replayed for this test to be meaningful")
	}
}
