package mcp

import (
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func TestOutputThatIsNotMCPIsSkippedAndLogged(t *testing.T) {
	s := spawn(t, "old")
	s.set("banner", "Welcome!\r\n\n"+`{"level":"info","id":1,"msg":"ready"}`+"\n\xff[1]\n"+`{"jsonrpc":"2.0","id":99,"result":{}}`+"\n")
	s.set("line end", "\r\n")
	wantOK(t, s.do(tool("environment")))
	for _, part := range []string{"stdout=Welcome!\n", `ready`, `stderr="that is all"`} {
		connectortest.Await(t, patience, part, func() bool { return strings.Contains(s.log.String(), part) })
	}
}

func TestMaxReplyIsExact(t *testing.T) {
	frame := len(message{ID: []byte("2")}.reply(textResult("")) + "\n")
	for over := range 2 {
		s := spawn(t, "old", object{"max_reply": canon.Int(chunkSize)})
		got := s.do(tool("say", "fields", textResult(strings.Repeat("x", chunkSize-frame+over))))
		equal(t, "whether it is too long", got.Detail == string(errTooLong), over == 1)
	}
}

func TestTheIDOfALongReplyIsFoundWhereverAReadEnds(t *testing.T) {
	s := spawn(t, "old", object{"max_reply": canon.Int(chunkSize)})
	for over := range 8 {
		text := strings.Repeat("x", chunkSize-len(`{,"jsonrpc":"2.0","id":2}`+textResult(""))+over)
		connectortest.WantOutcome(t, s.do(tool("id last", "text", text)), connector.Unanswered, string(errTooLong))
	}
}

func TestEndlessReplyFailsItsCallAtOnce(t *testing.T) {
	s := spawn(t, "old", object{"max_reply": canon.Int(1000)})
	got := s.do(tool("flood", "on", "stdout", "start", `{"jsonrpc":"2.0","id":ID,"result":{"a":"`, "text", strings.Repeat("x", 100)))
	connectortest.WantOutcome(t, got, connector.Unanswered, string(errTooLong))
}

// heapInUse returns the lowest of several readings, since each includes the garbage that was created during its
// collection.
func heapInUse() int64 {
	var stats runtime.MemStats
	least := int64(math.MaxInt64)
	for range 5 {
		runtime.GC()
		runtime.ReadMemStats(&stats)
		least = min(least, int64(stats.HeapAlloc+stats.StackInuse))
	}
	return least
}

// This test measures the whole process, so it must not run in parallel.
func TestOutputFloodIsBoundedAndDoesNotAffectOtherServers(t *testing.T) {
	padding := strings.Repeat("x", 500)
	floods := map[string][2]string{
		"junk":           {"stdout", padding + "\n"},
		"notifications":  {"stdout", `{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"` + padding + `"}}` + "\n"},
		"requests":       {"stdout", `{"jsonrpc":"2.0","id":"ID` + padding + `","method":"ping"}` + "\n"},
		"responses":      {"stdout", `{"jsonrpc":"2.0","id":ID,"result":"` + padding + `"}` + "\n"},
		"stderr":         {"stderr", padding + "\n"},
		"endless stdout": {"stdout", strings.Repeat(padding, 8)},
		"endless stderr": {"stderr", strings.Repeat(padding, 4)},
	}
	calm := spawn(t, "old")
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			s := spawn(t, "old", object{"max_reply": canon.Int(100_000)})
			before, goroutines, start := heapInUse(), runtime.NumGoroutine(), time.Now()
			outcome, _ := s.begin(t, tool("flood", "on", flood[0], "text", flood[1]))
			s.await(t, "flooded", 1) // 5 MB at the least
			wantOK(t, calm.do(tool("echo")))
			grown := heapInUse() - before
			for tries := 0; tries < 20 && grown > 3<<20; tries++ { // a slow collection counts more garbage, and a leak only grows
				grown = heapInUse() - before
			}
			if more := runtime.NumGoroutine() - goroutines; grown > 3<<20 || more > 50 {
				t.Errorf("it holds %d bytes and %d goroutines more", grown, more)
			}
			if lines := strings.Count(s.log.String(), "\n"); float64(lines) > maxLogRate*(11+time.Since(start).Seconds()) {
				t.Errorf("it logged %d lines", lines)
			}
			s.session().transport.(*stdioTransport).kill()
			equal(t, "delivery", outcome().Delivery, connector.Unanswered)
		})
	}
}
