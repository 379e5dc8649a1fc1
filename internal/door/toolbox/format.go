package toolbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Formatter writes the text that tells a model what happened to its call. The text must never claim more than the
// intent's state does.
type Formatter struct {
	// Approve returns the command with which a person approves or resolves an intent.
	Approve func(intent string) string
	// Page returns the URL of an intent in the console. The model reads it, so it must not be a sign-in link. Page may
	// be nil.
	Page func(intent string) string
}

func joinLines(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(line string) bool { return line == "" }), "\n")
}

func listReasons(why []api.Reason) string {
	var all []string
	for _, r := range why {
		all = append(all, fmt.Sprintf("- %s (%s)", r.Message, r.Code))
	}
	return joinLines(all...)
}

// ExplainNoResult says why a call has no result, whether waiting will help, and what is safe to do next.
func (f Formatter) ExplainNoResult(s *Set, decision api.Decision) string {
	text := f.explainNoResult(s, decision)
	if l := decision.Lineage; l != nil && l.Warning != "" {
		return joinLines(strings.TrimSuffix(text, "\n"), "Warning: "+l.Warning+".") + "\n"
	}
	return text
}

func (f Formatter) explainNoResult(s *Set, decision api.Decision) string {
	var doubt string
	switch i := decision.Intent; {
	case i != nil && decision.Decision != api.Paused:
		return f.DescribeIntent(*i)
	case i != nil:
		doubt = f.DescribeIntent(*i)
	case decision.Decision == api.Admitted:
		return listReasons(decision.Reasons)
	}
	var next []string
	for _, step := range decision.Next {
		if step == "read_case" && !s.Cases { // the client set the case, and the model has no tool to read it
			step = "ask_a_person"
		}
		if step == "read_state" && decision.Decision == api.Blocked { // a precondition failed, and no read will change that
			step = "meet_precondition"
		}
		next = append(next, nextStepText[step])
	}
	outlook := "This refusal may be temporary."
	switch {
	case HasReason(decision.Reasons, api.DoneBefore):
		outlook = "Do not call again unless the user wants the effect a second time."
	case decision.Lasting:
		outlook = "This refusal is lasting: waiting will not change it."
	case HasReason(decision.Reasons, api.Halted):
		outlook = haltAdvice
	}
	return joinLines(verdictText[decision.Decision], listReasons(decision.Reasons), outlook, cmp.Or(doubt, joinLines(next...)))
}

const haltAdvice = "The halt lasts until a person lifts it with `doorsill resume`. Never lift it yourself."

// HasReason reports whether any of the reasons has this code.
func HasReason(why []api.Reason, code api.Code) bool {
	return slices.ContainsFunc(why, func(r api.Reason) bool { return r.Code == code })
}

var verdictText = map[api.Verdict]string{
	api.Blocked:  "Blocked, nothing sent.",
	api.Conflict: "In conflict, nothing sent.",
	api.Paused:   "Paused, nothing sent.",
}

var nextStepText = map[string]string{
	"read_state": "Read the current state first, with the tool that you used before or with " + ReadState + ".",
	"read_case": "Read the current case with " + ReadCase + ". Then name its version, and only claims that it lists, in " +
		ContextArgument + ". If it lacks what is needed, tell the user.",
	"meet_precondition": "Call again only if other arguments, or a change at the target, remove the cause. Otherwise tell the user.",
	"propose_again":     "Call again if the action is still wanted.",
	"follow_intent":     Follow + " shows the outcome of the earlier intent.",
	"repeat_intent":     "If it is wanted a second time, call " + Repeat + " with that intent, this tool and these arguments.",
	"ask_a_person":      "Tell the user. Do not try to achieve the same result another way.",
	"correct_arguments": "Correct the arguments and call again.",
	"list_actions":      "Only the listed tools can be called. A tool that its server has newly added must first be accepted by a person.",
}

// DescribeIntent says what is known about an intent. The text ends with a newline, because a result may follow it.
func (f Formatter) DescribeIntent(i api.Intent) string { return f.describeIntent(i) + "\n" }

func (f Formatter) describeIntent(i api.Intent) string {
	what, person := fmt.Sprintf("%s (%s)", cmp.Or(i.Summary, "another requestor's intent"), i.ID), f.HowToReview(i.ID)
	reasons, attempts := listReasons(i.Reasons), FailedAttempts(i)
	retryAdvice := "Call again with the same arguments, or call " + Follow + ", to get the outcome. Neither sends it twice."
	switch i.State {
	case api.Verified:
		return joinLines("Done, and confirmed by reading it back: "+what+".", attempts, reasons)
	case api.Reported:
		return joinLines("Reported as done, and not confirmed by reading it back: "+what+".", attempts, reasons)
	case api.AwaitingApproval:
		progress := "nothing sent yet"
		if len(i.Attempts) > 0 { // policy asked for more approval at the gate of a retry
			progress = "nothing has taken effect yet"
		}
		return joinLines("Waiting for a person's approval, "+progress+": "+what+".", reasons,
			"Ask the user to approve it "+person+deadlineSuffix(i.ExpiresAt)+
				". It is then sent, if every check still passes. Never approve it yourself.", retryAdvice)
	case api.Unknown:
		return joinLines("The outcome is unknown: "+what+". Doorsill is still trying to establish it.", reasons, attempts, retryAdvice)
	case api.Escalated:
		return joinLines("The outcome is unknown: "+what+".", reasons, attempts,
			"This same change is not sent again until a person has resolved it "+person+". Tell the user.")
	case api.Failed:
		return joinLines("It did not happen: "+what+".", reasons, attempts)
	case api.Stopped:
		return joinLines("Stopped, nothing sent: "+what+".", reasons)
	}
	if HasReason(i.Reasons, api.Halted) {
		retryAdvice = joinLines(haltAdvice, retryAdvice)
	}
	return joinLines("Not finished, and still "+string(i.State)+": "+what+".", reasons, attempts, retryAdvice)
}

// HowToReview says where a person can approve or resolve an intent. The URL is followed by a space, so that no client
// treats punctuation as part of it.
func (f Formatter) HowToReview(intent string) string {
	command := "with `" + f.Approve(intent) + "` in a terminal of their own"
	if f.Page != nil {
		if page := f.Page(intent); page != "" {
			return "at " + page + " or " + command
		}
	}
	return command
}

func deadlineSuffix(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return ", by " + t.UTC().Format(time.RFC3339)
}

// FailedAttempts lists the details of each attempt that the target did not accept, except those that the intent's
// reasons already include.
func FailedAttempts(i api.Intent) string {
	var all []string
	for _, a := range i.Attempts {
		if a.Outcome != "" && a.Outcome != "ok" && !strings.Contains(listReasons(i.Reasons), a.Detail) {
			all = append(all, fmt.Sprintf("- attempt %d: %s", a.Number, a.Detail))
		}
	}
	return joinLines(all...)
}

// DescribeDuplicate says that a call joined an intent that is already done. The text ends with a newline.
func DescribeDuplicate(action api.Action, i api.Intent) string {
	retryAdvice := fmt.Sprintf("To do it once more on purpose, call %s with this intent, tool and arguments.", Repeat)
	if action.Identified {
		retryAdvice = "It can be done only once, so it cannot be repeated on purpose."
	}
	done := fmt.Sprintf("This was already done, nothing sent again. It is %s as %s: %s.",
		i.State, i.ID, cmp.Or(i.Summary, "another requestor asked for it"))
	return joinLines(done, DescribeAge(i), FailedAttempts(i), retryAdvice) + "\n"
}

// DescribeAge says how old the result of a done intent is. It returns "" for any other intent, and if the caller may
// not see the attempts.
func DescribeAge(i api.Intent) string {
	if !i.State.Done() || len(i.Attempts) == 0 {
		return ""
	}
	sent := i.Attempts[len(i.Attempts)-1].GatedAt
	age := api.Duration(max(time.Since(sent), 0).Truncate(time.Second))
	return fmt.Sprintf("It was sent %s ago, at %s, and its result is from then.", age, sent.UTC().Format(time.RFC3339))
}

// DescribeError describes a call that got no decision. If refused is false, a change may have been admitted anyway.
func DescribeError(err error) (text string, refused bool) {
	if problem, is := errors.AsType[*api.Problem](err); is && problem.Status < http.StatusInternalServerError {
		return "Refused, nothing sent: " + problem.Detail + ".", true
	}
	return "Doorsill gave no answer: " + err.Error() + ".\nA change may have been admitted. " +
		"Calling again with the same arguments joins the first call, or reports its outcome.", false
}

// DescribeUnresolved lists a page of open intents.
func DescribeUnresolved(page api.IntentPage) string {
	text := []string{"Nothing is unresolved."}
	if len(page.Intents) > 0 {
		text[0] = "Unresolved, newest first. " + Follow + " shows the details of each."
	}
	for _, i := range page.Intents {
		text = append(text, fmt.Sprintf("- %s is %s: %.200q", i.ID, i.State, i.Summary))
	}
	if page.Next != "" {
		text = append(text, "There may be older ones.")
	}
	return joinLines(text...)
}

// PartialOutputNote returns a warning if a call's output is incomplete, and "" otherwise.
func PartialOutputNote(d api.Decision) string {
	reasons := d.Reasons
	if d.Intent != nil {
		reasons = d.Intent.Reasons
	}
	for _, r := range reasons {
		if r.Code == api.OutputPartial {
			return "Note that " + r.Message + ".\n"
		}
	}
	return ""
}
