package toolbox

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
)

func TestOnlyAConflictAdvisesReadingTheStateFirst(t *testing.T) {
	for verdict, want := range map[api.Verdict]string{api.Conflict: "Read the current state first", api.Blocked: "remove the cause"} {
		got := Formatter{}.ExplainNoResult(&Set{}, api.Decision{Decision: verdict, Next: []string{"read_state"}})
		if !strings.Contains(got, want) {
			t.Errorf("the text for %s lacks %q:\n%s", verdict, want, got)
		}
	}
}

// An intent returns to awaiting_approval if policy requires more approval at the gate of a retry.
func TestAwaitingApprovalSaysNothingSentOnlyBeforeAnyAttempt(t *testing.T) {
	f := Formatter{Approve: func(id string) string { return "approve " + id }}
	for want, attempts := range map[string][]api.Attempt{
		"nothing sent yet":             nil,
		"nothing has taken effect yet": {{Number: 1, Delivery: api.DeliveryAnswered, Outcome: "busy"}},
	} {
		got := f.DescribeIntent(api.Intent{ID: "int_1", State: api.AwaitingApproval, Attempts: attempts})
		if !strings.Contains(got, want) {
			t.Errorf("after %d attempts, the text lacks %q:\n%s", len(attempts), want, got)
		}
	}
}
