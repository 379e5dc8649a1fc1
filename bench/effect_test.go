package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/pgtest"
	. "github.com/doorsill/doorsill/internal/server/servertest"
)

var (
	rounds  = flag.Int("rounds", 5, "how often each system has its turn")
	turn    = flag.Duration("turn", 3*time.Second, "how long a turn lasts")
	systems = flag.String("systems", "doorsill,floor,dbos", "what to measure")
)

// subject is one system with a target of its own.
type subject struct {
	name           string
	system, target process
	effects        int
	rates          []float64
	latencies      []time.Duration
}

func subjects(t testing.TB, postgres bool) (all []*subject) {
	var cluster *pgtest.Cluster
	if postgres {
		cluster = pgtest.StartDurable(t)
	}
	for name := range strings.SplitSeq(*systems, ",") {
		s, database := &subject{name: name, target: start(t, "target")}, ""
		if postgres {
			database = cluster.Database(t)
		}
		s.system = start(t, name, "TARGET="+s.target.url, "DATABASE="+database)
		all = append(all, s)
	}
	return all
}

// load has each client make one effect after another, and wait for its final answer.
func (s *subject) load(t testing.TB, clients int, span time.Duration) (rate float64, latencies []time.Duration) {
	var running sync.WaitGroup
	began, taken := time.Now(), make([][]time.Duration, clients)
	for client := range clients {
		running.Go(func() {
			for asked := time.Now(); taken[client] == nil || asked.Sub(began) < span; asked = time.Now() {
				proposal := fmt.Appendf(nil, `{"action":"pay","args":{"invoice":"%d-%d-%d","amount":"1 GBP"}}`, s.effects, client, len(taken[client]))
				if _, err := call(t.Context(), http.MethodPost, s.system.url+"/v0/intents?wait=60s", s.system.token, proposal); err != nil {
					t.Error(s.name, err)
					return
				}
				taken[client] = append(taken[client], time.Since(asked))
			}
		})
	}
	running.Wait()
	latencies = slices.Concat(taken...)
	s.effects += len(latencies)
	return float64(len(latencies)) / time.Since(began).Seconds(), latencies
}

// audit holds the answers against the target's own ledger.
func (s *subject) audit(t testing.TB) {
	var ledger Ledger
	Check(t, json.Unmarshal(Must(call(t.Context(), http.MethodGet, s.target.url+"/ledger", "", nil))(t), &ledger))
	Want(t, fmt.Sprint(s.name, " ", Ledger{s.effects, s.effects}), s.name, ledger)
}

var databases = []string{"sqlite", "postgres"}

func TestEachSystemPaysEachInvoiceOnce(t *testing.T) {
	for _, database := range databases {
		t.Run(database, func(t *testing.T) {
			for _, s := range subjects(t, database == "postgres") {
				s.load(t, 4, 0)
				s.audit(t)
				Want(t, "4", s.effects)
			}
		})
	}
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// BenchmarkEffect lets the systems take turns, so that a machine whose speed swings treats them alike.
func BenchmarkEffect(b *testing.B) {
	for _, database := range databases {
		for _, clients := range []int{1, 64} {
			b.Run(fmt.Sprint(database, "/clients=", clients), func(b *testing.B) {
				all := subjects(b, database == "postgres")
				for round := range *rounds + 1 {
					for _, s := range all {
						if rate, latencies := s.load(b, clients, *turn); round > 0 { // the first warms up
							s.rates, s.latencies = append(s.rates, rate), append(s.latencies, latencies...)
						}
					}
				}
				b.ReportMetric(0, "ns/op")
				for _, s := range all {
					if s.audit(b); b.Failed() {
						return
					}
					b.ReportMetric(median(s.rates), s.name+"-effects/s")
					b.ReportMetric(median(s.latencies).Seconds()*1e3, s.name+"-median-ms")
					b.ReportMetric(s.system.stop().Seconds()*1e3/float64(s.effects), s.name+"-cpu-ms")
				}
			})
		}
	}
}
