package sim_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/doorsill/doorsill/e2e/sim"
	_ "github.com/doorsill/doorsill/internal/testkit/lessgc" // for speed
	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

var (
	histories = flag.Uint64("histories", 150, "how many histories to run")
	keepGoing = flag.Bool("keep-going", false, "continue after a violation, and list each failing seed without its trace")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history; the others use the following numbers")
)

// simulate runs a test with a new simulator, in its own synctest bubble.
func simulate(t *testing.T, test func(run func(seed uint64) sim.Result)) {
	folder := scratch.MemoryFolder(t)
	synctest.Test(t, func(t *testing.T) {
		s, err := sim.New(t.Context(), folder)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = s.Close() }()
		test(func(seed uint64) sim.Result { return s.Run(t.Context(), seed) })
	})
}

// mustOccur lists the situations that a campaign must reach. One that never reaches them would pass without
// testing much.
var mustOccur = []string{
	"were unknown", "resends", "crash", "commit unacknowledged", "transaction rolled back",
	"late report", "stalled past its deadline",
	"ended verified", "ended reported", "ended failed", "ended stopped", "ended escalated",
	"changed from outside", "joined when done", "secret restored",
	"loss by failover", "loss by restore", "loss by copy", "ordinary restart", "intents forgotten", "forgotten effect found",
	"clock set forward", "clock set back",
	"arrived after its deadline", "arrived after its sender crashed", "arrived after a resend", "arrived after a loss",
	"arrived after a clock step",
}

// TestCampaign runs many histories, on every core, and fails if any of them breaks a promise.
func TestCampaign(t *testing.T) {
	var started atomic.Uint64
	var mu sync.Mutex
	counts := map[string]int{}
	t.Run("cores", func(t *testing.T) {
		for core := range runtime.GOMAXPROCS(0) {
			t.Run(fmt.Sprint(core), func(t *testing.T) {
				t.Parallel()
				simulate(t, func(run func(uint64) sim.Result) {
					for n := started.Add(1); n <= *histories; n = started.Add(1) {
						seed := *firstSeed + n - 1
						result := run(seed)
						if result.Violations != nil && *keepGoing {
							t.Errorf("seed %d: %.200s (%s)", seed, result.Violations[0], result.Trace[0])
						} else if result.Violations != nil {
							started.Add(*histories) // stops the other cores
							t.Errorf("broken: %s\nto repeat it, use -seed %d -histories 1\n%s",
								result.Violations[0], seed, strings.Join(result.Trace, "\n"))
						}
						if n%10_000 == 0 {
							t.Logf("%d histories", n)
						}
						mu.Lock()
						for what, count := range result.Counts {
							counts[what] += count
						}
						mu.Unlock()
					}
				})
			})
		}
	})
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%8d %s", counts[what], what)
	}
	if t.Failed() || *histories == 1 {
		return
	}
	for _, what := range mustOccur {
		if counts[what] == 0 {
			t.Errorf("no history reached %q, so the campaign does not test it", what)
		}
	}
}

func TestSameSeedGivesSameHistory(t *testing.T) {
	t.Parallel()
	const seeds = 20
	traces := map[uint64][]string{}
	simulate(t, func(run func(uint64) sim.Result) {
		for seed := range uint64(seeds) {
			traces[seed] = run(seed).Trace
		}
	})
	simulate(t, func(run func(uint64) sim.Result) {
		for n := range uint64(seeds) {
			seed := seeds - 1 - n
			if again := run(seed).Trace; !slices.Equal(again, traces[seed]) {
				t.Errorf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(traces[seed], "\n"), strings.Join(again, "\n"))
			}
		}
	})
}
