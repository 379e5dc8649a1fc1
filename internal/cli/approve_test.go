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

// fakeOperatorDoor is an operator door whose one intent is in the next of these states at each look.
func fakeOperatorDoor(t *testing.T, states ...api.State) string {
	var looks atomic.Int64
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.Intent{
			ID: "int_1", State: states[min(int(looks.Add(1)), len(states))-1], Summary: "Leave a note", Review: &api.Review{Notes: json.RawMessage(`{"diff":"+line"}`)},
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
		_, _ = terminal.WriteString("n\n") // its echo is the answer
		var said strings.Builder
		args := []string{"intents", verb, "int_1", "--token", "any", "--data", t.TempDir(), "--server", fakeOperatorDoor(t, api.AwaitingApproval)}
		Run(t.Context(), Process{Args: args, Stdin: terminal, Stdout: &said, Stderr: &said})
		if !regexp.MustCompile(`\+line.*\nIn short +Leave a note\n\n\w+ it\?`).MatchString(said.String()) {
			t.Errorf("%s shows:\n%s", verb, said.String())
		}
	}
}
