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

func TestATimelineFollowsPagesAndGathersPolls(t *testing.T) {
	findings := []string{"absent", "absent", "absent", "applied"}
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.URL.Query().Get("after"))
		event := api.Event{Type: "readback.made", Data: []byte(`{"state":"unknown","finding":"` + findings[n] + `"}`)}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.Timeline{Events: []api.Event{event}, Next: when(n+1 < len(findings), strconv.Itoa(n+1))})
	}))
	defer door.Close()
	events, err := timeline(t.Context(), client.Operator{URL: door.URL}, "int_1")
	if err != nil {
		t.Fatal(err)
	}
	told := each(timelineLines(events)[1:], func(line string) string { return line[len("00:00:00  "):] })
	if got := strings.Join(told, " | "); got != "[unknown] the readback found nothing | the same, 2 more times | the readback saw the effect" {
		t.Error(got)
	}
}
