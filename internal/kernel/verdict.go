package kernel

import (
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/api"
)

// guidance says which verdict a reason code leads to, whether the agent should retry, and what it should do next.
type guidance struct {
	verdict api.Verdict
	retry   string
	next    []string
}

var rereadCase = guidance{api.Blocked, "after_change", []string{"read_case"}}

var guidanceByCode = map[api.Code]guidance{
	api.ApprovalRequired:   {api.NeedsApproval, "safe", []string{"wait_for_approval"}},
	api.StateChanged:       {api.Conflict, "after_change", []string{"read_state", "propose_again"}},
	api.CaseStale:          {api.Conflict, "after_change", []string{"read_case", "propose_again"}},
	api.PolicyUnavailable:  {api.Paused, "later", []string{"propose_again"}},
	api.CaseStatus:         rereadCase,
	api.ClaimMissing:       rereadCase,
	api.ClaimPremature:     rereadCase,
	api.ClaimExpired:       rereadCase,
	api.ClaimSuperseded:    rereadCase,
	api.ClaimPurpose:       rereadCase,
	api.ConsequenceOpen:    {api.Conflict, "later", []string{"follow_intent"}},
	api.DoneBefore:         {api.Conflict, "after_change", []string{"follow_intent", "repeat_intent"}},
	api.PriorUnknown:       {api.Paused, "later", []string{"follow_intent", "ask_a_person"}},
	api.StateUnavailable:   {api.Paused, "later", []string{"propose_again"}},
	api.PolicyPaused:       {api.Paused, "later", []string{"ask_a_person"}},
	api.Halted:             {api.Paused, "later", []string{"ask_a_person"}},
	api.BudgetExhausted:    {api.Blocked, "later", []string{"ask_a_person"}},
	api.PreconditionFailed: {api.Blocked, "after_change", []string{"read_state"}},
	api.InvalidArguments:   {api.Blocked, "never", []string{"correct_arguments"}},
	api.UnknownAction:      {api.Blocked, "never", []string{"list_actions"}},
	api.NotOffered:         {api.Blocked, "after_change", []string{"list_actions"}},
	api.BatchUnfinished:    {api.Paused, "later", []string{"propose_again"}},
	api.AlreadyDone:        {api.Blocked, "never", []string{"follow_intent"}},
}

// guidanceFor returns the guidance for a code. A code that is not in the table blocks the proposal permanently.
func guidanceFor(code api.Code) guidance {
	if known, ok := guidanceByCode[code]; ok {
		return known
	}
	return guidance{api.Blocked, "never", []string{"ask_a_person"}}
}

// Each list is ordered from weakest to strongest. The strongest among a decision's reasons wins.
var (
	verdicts = []api.Verdict{api.Admitted, api.NeedsApproval, api.Conflict, api.Paused, api.Blocked}
	retries  = []string{"safe", "later", "after_change", "never"}
)

func verdict(why []api.Reason) api.Verdict {
	strongest := 0
	for _, r := range why {
		strongest = max(strongest, slices.Index(verdicts, guidanceFor(r.Code).verdict))
	}
	return verdicts[strongest]
}

// nextSteps returns what the agent should do about the reasons that determined the verdict, and whether it should
// retry.
func nextSteps(why []api.Reason) (next []string, retry string) {
	next, decided, strongest := []string{}, verdict(why), 0
	for _, r := range why {
		g := guidanceFor(r.Code)
		strongest = max(strongest, slices.Index(retries, g.retry))
		if g.verdict == decided {
			next = appendUnique(next, g.next...)
		}
	}
	return next, retries[strongest]
}

// RefusalDecision returns the decision for a proposal that is refused for these reasons.
func RefusalDecision(why []api.Reason) api.Decision {
	return api.Decision{Decision: verdict(why), Reasons: why}
}

// BatchUnfinishedDecision returns the answer for a proposal in a batch that was not decided, because an earlier intent of the batch
// has not been sent yet.
func BatchUnfinishedDecision(ahead string) api.Decision {
	d := RefusalDecision(oneReason(api.BatchUnfinished,
		"it has not been decided, because %s comes earlier in the batch and has not been sent yet", ahead))
	d.Next, d.Retry = nextSteps(d.Reasons)
	return d
}

// isLasting reports whether the reasons amount to a refusal that waiting will not change.
func isLasting(why []api.Reason) bool {
	_, retry := nextSteps(why)
	return retry == "never" || retry == "after_change"
}

func codes(why []api.Reason) (all []api.Code) {
	for _, r := range why {
		all = appendUnique(all, r.Code)
	}
	return all
}

func hasCode(why []api.Reason, code api.Code) bool {
	return slices.ContainsFunc(why, func(r api.Reason) bool { return r.Code == code })
}

func reason(code api.Code, format string, args ...any) api.Reason {
	return api.Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

func oneReason(code api.Code, format string, args ...any) []api.Reason {
	return []api.Reason{reason(code, format, args...)}
}

func reasons(code api.Code, messages []string) (all []api.Reason) {
	for _, message := range messages {
		all = append(all, api.Reason{Code: code, Message: message})
	}
	return all
}

func messageSuffix(text string) string {
	if text == "" {
		return ""
	}
	return ": " + text
}
