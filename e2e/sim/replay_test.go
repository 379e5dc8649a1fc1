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
	decisions := 0
	simulate(t, func(play func(uint64) sim.Result) {
		for n := range *histories / 3 {
			result := play(*firstSeed + n)
			// The test's own context is cancelled outside the bubble, so nothing in it may wait on that.
			report, err := replay.Replay(context.Background(), bytes.NewReader(result.Export), replay.Options{Load: result.Options})
			if errors.Is(err, replay.ErrNone) { // every proposal was lost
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
		t.Error("that proves little")
	}
}
