package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var systems = flag.String("systems", "doorsill,floor,dbos", "what BenchmarkEffect measures")

func subjects(t testing.TB, database string) (all []*subject) {
	newSubject := subjectFactory(t, database)
	for name := range strings.SplitSeq(*systems, ",") {
		all = append(all, newSubject(name, name))
	}
	return all
}

func TestEachSystemPaysEachInvoiceOnce(t *testing.T) {
	for _, database := range databases {
		t.Run(database, func(t *testing.T) {
			for _, s := range subjects(t, database) {
				s.load(t, 4, 0)
				s.audit(t)
				Want(t, "4", s.effects)
			}
		})
	}
}

func BenchmarkEffect(b *testing.B) {
	for _, database := range databases {
		for _, clients := range []int{1, 64} {
			b.Run(fmt.Sprint(database, "/clients=", clients), func(b *testing.B) {
				all := subjects(b, database)
				alternate(b, all, clients)
				for _, s := range all {
					cpu, _ := s.system.stop()
					b.ReportMetric(median(s.latencies).Seconds()*1e3, s.name+"-median-ms")
					b.ReportMetric(cpu.Seconds()*1e3/float64(s.effects), s.name+"-cpu-ms")
				}
			})
		}
	}
}
