package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

func TestTimelineFollowsPagesAndCollapsesRepeats(t *testing.T) {
	findings := []string{"absent", "absent", "absent", "applied"}
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.URL.Query().Get("after"))
		event := api.Event{Type: "readback.made", Data: []byte(`{"state":"unknown","finding":"` + findings[n] + `"}`)}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.Timeline{
			Events: []api.Event{event}, Next: when(n+1 < len(findings), strconv.Itoa(n+1)),
		})
	}))
	defer door.Close()
	events, err := fetchTimeline(t.Context(), client.Operator{URL: door.URL}, "int_1")
	if err != nil {
		t.Fatal(err)
	}
	lines := each(timelineLines(events)[1:], func(line string) string { return line[len("00:00:00  "):] })
	if got := strings.Join(lines,
		" | "); got != "[unknown] the readback found nothing | the same, 2 more times | the readback saw the effect" {
		t.Error(got)
	}
}

func TestTimelineShowsLateWorkerReport(t *testing.T) {
	events := []api.Event{
		{Type: "gate.passed", Data: []byte(`{"state":"sending","attempt":1,"connector":"bank","workload":"workload:payer"}`)},
		{Type: "intent.timed_out", Data: []byte(`{"state":"unknown","was":"sending"}`)},
		{Type: "attempt.reported", Data: []byte(`{"state":"verifying","attempt":1,"outcome":"ok","late":true}`)},
	}
	lines := each(timelineLines(events)[1:], func(line string) string { return line[len("00:00:00  "):] })
	if got := strings.Join(lines, "\n"); got != `[sending] attempt 1 passed the gate to bank, leased to workload:payer
[unknown] no report of the attempt came by its deadline
[verifying] late report, after the deadline: attempt 1 was accepted by the target` {
		t.Error(got)
	}
}
