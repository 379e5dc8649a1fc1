package sim_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/doorsill/doorsill/e2e/sim"
)

var (
	histories = flag.Uint64("histories", 300, "how many histories to play")
	keepGoing = flag.Bool("keep-going", false, "go on after a broken promise, and name each such seed without its trace")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first; the rest count on from it")
)

// simulate runs a test with a simulator, in a bubble of its own.
func simulate(t *testing.T, test func(play func(seed uint64) sim.Result)) {
	folder, err := os.MkdirTemp("/dev/shm", "doorsill-sim-") // an fsync there costs nothing
	if err != nil {
		folder = t.TempDir()
	}
	defer func() { _ = os.RemoveAll(folder) }()
	synctest.Test(t, func(t *testing.T) {
		s, err := sim.New(t.Context(), folder)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = s.Close() }()
		test(func(seed uint64) sim.Result { return s.Run(t.Context(), seed) })
	})
}

func TestCampaign(t *testing.T) {
	var played atomic.Uint64
	var mu sync.Mutex
	tally := map[string]int{}
	t.Run("cores", func(t *testing.T) {
		for core := range runtime.GOMAXPROCS(0) {
			t.Run(fmt.Sprint(core), func(t *testing.T) {
				t.Parallel()
				simulate(t, func(play func(uint64) sim.Result) {
					for n := played.Add(1); n <= *histories; n = played.Add(1) {
						seed := *firstSeed + n - 1
						result := play(seed)
						if result.Violations != nil && *keepGoing {
							t.Errorf("seed %d: %.200s (%s)", seed, result.Violations[0], result.Trace[0])
						} else if result.Violations != nil {
							played.Add(*histories)
							t.Errorf("broken: %s\nplay it again with -seed %d -histories 1\n%s", result.Violations[0], seed, strings.Join(result.Trace, "\n"))
						}
						if n%10_000 == 0 {
							t.Logf("%d histories", n)
						}
						mu.Lock()
						for what, count := range result.Tally {
							tally[what] += count
						}
						mu.Unlock()
					}
				})
			})
		}
	})
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%8d %s", tally[what], what)
	}
	if t.Failed() || *histories == 1 {
		return
	}
	for _, what := range []string{"were unknown", "resends", "crash", "commit unacknowledged", "ended verified", "ended reported", "ended failed", "ended stopped", "ended escalated",
		"changed from outside", "joined when done", "secret restored",
		"loss by failover", "loss by restore", "loss by copy", "ordinary restart", "intents forgotten", "forgotten effect found", "clock set forward", "clock set back",
		"arrived after its deadline", "arrived after its sender crashed", "arrived after a resend", "arrived after a loss", "arrived after a clock step",
		"late report", "stalled past its deadline"} {
		if tally[what] == 0 {
			t.Errorf("the campaign proves little: it has no count of %q", what)
		}
	}
}

func TestSameSeedGivesSameHistory(t *testing.T) {
	const seeds = 20
	traces := map[uint64][]string{}
	simulate(t, func(play func(uint64) sim.Result) {
		for seed := range uint64(seeds) {
			traces[seed] = play(seed).Trace
		}
	})
	simulate(t, func(play func(uint64) sim.Result) {
		for n := range uint64(seeds) {
			seed := seeds - 1 - n
			if again := play(seed).Trace; !slices.Equal(again, traces[seed]) {
				t.Errorf("seed %d gave\n%s\nand then\n%s", seed, strings.Join(traces[seed], "\n"), strings.Join(again, "\n"))
			}
		}
	})
}
