package release

import (
	"regexp"
	"strconv"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Limits is how hard a connector may be worked.
type Limits struct {
	// Concurrency is how many sends may be under way, and how many reads.
	Concurrency int
	// Queue is how many intents may wait for the gate, on all replicas together.
	Queue int
	// Calls is how many calls may start in Per. Zero is no limit.
	Calls int
	Per   time.Duration
}

// DefaultConcurrency is that of a connector which does not say.
const DefaultConcurrency = 128

var (
	rates = regexp.MustCompile(`^([1-9]\d{0,6}) ?/ ?([smh])$`)
	units = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}
)

func readLimits(n *yamlfile.Node) Limits {
	limits := Limits{Concurrency: n.Get("concurrency").Int(1, 4096, DefaultConcurrency), Queue: n.Get("queue").Int(1, 1_000_000, 10_000)}
	rate := n.Get("rate")
	if match := rates.FindStringSubmatch(canon.Text(rate.Scalar())); match != nil {
		limits.Calls, _ = strconv.Atoi(match[1])
		limits.Per = units[match[2]]
		rate.SetCanonical(match[1] + "/" + match[2])
	} else if rate.Exists() {
		rate.Errorf("must be calls per second, minute or hour, as in 50/s, 100/m or 5000/h")
	}
	return limits
}
