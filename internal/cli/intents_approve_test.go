package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// fakeOperatorDoor starts a server that returns one intent, in the next of these states on each request.
func fakeOperatorDoor(t *testing.T, states ...api.State) string {
	var requests atomic.Int64
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.Intent{
			ID: "int_1", State: states[min(int(requests.Add(1)), len(states))-1], Summary: "Leave a note",
			Review: &api.Review{Notes: json.RawMessage(`{"diff":"+line"}`)},
		})
	}))
	t.Cleanup(door.Close)
	return door.URL
}

func TestWaitForOutcomeStopsWhenIntentClosesOrNeedsPerson(t *testing.T) {
	for _, end := range []api.State{api.Verified, api.Failed, api.Escalated, api.AwaitingApproval} {
		o := client.Operator{URL: fakeOperatorDoor(t, api.Unknown, end, api.Reported)}
		if got := waitForOutcome(t.Context(), o, api.Intent{ID: "int_1", State: api.Queued}, time.Minute).State; got != end {
			t.Errorf("it stopped at %s, not at %s", got, end)
		}
	}
}

func TestApprovalPromptFollowsDiffAndSummary(t *testing.T) {
	for _, verb := range []string{"approve", "reject"} {
		terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
		if err != nil || runtime.GOOS != "linux" {
			t.Skip("needs a pseudo-terminal")
		}
		t.Cleanup(func() { _ = terminal.Close() })
		_, _ = terminal.WriteString("n\n") // the terminal echoes this, so the command reads it as the answer
		var output strings.Builder
		args := []string{
			"intents", verb, "int_1", "--token", "any", "--data", t.TempDir(), "--server",
			fakeOperatorDoor(t, api.AwaitingApproval),
		}
		Run(t.Context(), Process{Args: args, Stdin: terminal, Stdout: &output, Stderr: &output})
		if !regexp.MustCompile(`\+line.*\nIn short +Leave a note\n\n\w+ it\?`).MatchString(output.String()) {
			t.Errorf("%s shows:\n%s", verb, output.String())
		}
	}
}
