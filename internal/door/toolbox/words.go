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

// Voice puts what happened into words for a model.
type Voice struct {
	// Approve gives the command with which a person deals with an intent.
	Approve func(intent string) string
	// Page gives the URL of an intent in the console, which must sign nobody in. It may be nil.
	Page func(intent string) string
}

func lines(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(line string) bool { return line == "" }), "\n")
}

func because(why []api.Reason) string {
	var all []string
	for _, r := range why {
		all = append(all, fmt.Sprintf("- %s (%s)", r.Message, r.Code))
	}
	return lines(all...)
}

// Setback says why a call has not come to its result, whether that will last, and what is safe to do next.
func (v Voice) Setback(b *Box, decision api.Decision) string {
	words := v.setback(b, decision)
	if l := decision.Lineage; l != nil && l.Warning != "" {
		return lines(strings.TrimSuffix(words, "\n"), "Warning: "+l.Warning+".") + "\n"
	}
	return words
}

func (v Voice) setback(b *Box, decision api.Decision) string {
	var doubt string
	switch i := decision.Intent; {
	case i != nil && decision.Decision != api.Paused:
		return v.Standing(*i)
	case i != nil:
		doubt = v.Standing(*i)
	case decision.Decision == api.Admitted:
		return lines(because(decision.Reasons))
	}
	var next []string
	for _, step := range decision.Next {
		if step == "read_case" && !b.Cases { // the client named the case, and the model cannot read it
			step = "ask_a_person"
		}
		next = append(next, steps[step])
	}
	outlook := "This refusal may pass with time."
	switch {
	case slices.ContainsFunc(decision.Reasons, func(r api.Reason) bool { return r.Code == api.DoneBefore }):
		outlook = "Do not call again unless the effect is wanted once more."
	case decision.Lasting:
		outlook = "This refusal is lasting: waiting will not lift it."
	case halted(decision.Reasons):
		outlook = untilResumed
	}
	return lines(verdicts[decision.Decision], because(decision.Reasons), outlook, cmp.Or(doubt, lines(next...)))
}

const untilResumed = "The halt lasts until a person lifts it with `doorsill resume`. Never lift it yourself."

func halted(why []api.Reason) bool {
	return slices.ContainsFunc(why, func(r api.Reason) bool { return r.Code == api.Halted })
}

var verdicts = map[api.Verdict]string{
	api.Blocked:  "Blocked, nothing sent.",
	api.Conflict: "In conflict, nothing sent.",
	api.Paused:   "Paused, nothing sent.",
}

var steps = map[string]string{
	"read_state":        "Read the present state first, with the tool that you read it with or with " + ReadState + ".",
	"read_case":         "Read the case as it is now with " + ReadCase + ". Then name its version, and only claims that it lists, in " + ContextArgument + ". If it lacks what is needed, tell the user.",
	"propose_again":     "Call again if it is still what is wanted.",
	"follow_intent":     Follow + " shows what came of the earlier intent.",
	"repeat_intent":     "If it is wanted once more, call " + Repeat + " with that intent, this tool and these arguments.",
	"ask_a_person":      "Tell the user. Do not try to reach the same end another way.",
	"correct_arguments": "Correct the arguments and call again.",
	"list_actions":      "Only the listed tools can be called. One that is new to its server must first be accepted by a person.",
}

// Standing says what is known of an intent, and no more. Like [Duplicate], it ends its line, since a result may follow.
func (v Voice) Standing(i api.Intent) string { return v.known(i) + "\n" }

func (v Voice) known(i api.Intent) string {
	what, person := fmt.Sprintf("%s (%s)", cmp.Or(i.Summary, "another requestor's intent"), i.ID), v.Where(i.ID)
	again := "Call again with the same arguments, or call " + Follow + ", to get the outcome. Neither sends it twice."
	switch i.State {
	case api.Verified:
		return lines("Done, and confirmed by reading it back: "+what+".", Troubles(i), because(i.Reasons))
	case api.Reported:
		return lines("Reported as done, and not confirmed by reading it back: "+what+".", Troubles(i), because(i.Reasons))
	case api.AwaitingApproval:
		return lines("Waiting for a person's approval, nothing sent yet: "+what+".", because(i.Reasons),
			"Ask the user to approve it "+person+until(i.ExpiresAt)+". It is then carried out. Never approve it yourself.", again)
	case api.Unknown:
		return lines("The outcome is unknown: "+what+". Doorsill is reading it back.", because(i.Reasons), Troubles(i), again)
	case api.Escalated:
		return lines("The outcome is unknown: "+what+".", because(i.Reasons), Troubles(i),
			"This same change is not sent again until a person has said what came of it, "+person+". Tell the user.")
	case api.Failed:
		return lines("It did not happen: "+what+".", because(i.Reasons), Troubles(i))
	case api.Stopped:
		return lines("Stopped, nothing sent: "+what+".", because(i.Reasons))
	}
	if halted(i.Reasons) {
		again = lines(untilResumed, again)
	}
	return lines("Not finished, and still "+string(i.State)+": "+what+".", because(i.Reasons), Troubles(i), again)
}

// Where says how a person gets to an intent. A space follows the URL, so that no client takes punctuation for part of it.
func (v Voice) Where(intent string) string {
	command := "with `" + v.Approve(intent) + "` in a terminal of their own"
	if v.Page != nil {
		if page := v.Page(intent); page != "" {
			return "at " + page + " or " + command
		}
	}
	return command
}

func until(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return ", by " + t.UTC().Format(time.RFC3339)
}

// Troubles has what the target said to each attempt that it did not accept, unless a reason has that already.
func Troubles(i api.Intent) string {
	var all []string
	for _, a := range i.Attempts {
		if a.Outcome != "" && a.Outcome != "ok" && !strings.Contains(because(i.Reasons), a.Detail) {
			all = append(all, fmt.Sprintf("- attempt %d: %s", a.Number, a.Detail))
		}
	}
	return lines(all...)
}

// Duplicate says that a call joined an intent that is done.
func Duplicate(action api.Action, i api.Intent) string {
	again := fmt.Sprintf("To do it once more on purpose, call %s with this intent, tool and arguments.", Repeat)
	if action.Identified {
		again = "It can be done only once, so it cannot be repeated on purpose."
	}
	done := fmt.Sprintf("This was already done, nothing sent again. It is %s as %s: %s.", i.State, i.ID, cmp.Or(i.Summary, "another requestor asked for it"))
	return lines(done, Age(i), Troubles(i), again) + "\n"
}

// Age says how old the result of a finished intent is. It is empty for an open one, and for one whose attempts are not shown.
func Age(i api.Intent) string {
	if !i.State.Done() || len(i.Attempts) == 0 {
		return ""
	}
	sent := i.Attempts[len(i.Attempts)-1].GatedAt
	age := api.Duration(max(time.Since(sent), 0).Truncate(time.Second))
	return fmt.Sprintf("It was sent %s ago, at %s, and its result is from then.", age, sent.UTC().Format(time.RFC3339))
}

// Failure is for a call that came to no decision.
func Failure(err error) (words string, refused bool) {
	if problem, is := errors.AsType[*api.Problem](err); is && problem.Status < http.StatusInternalServerError {
		return "Refused, nothing sent: " + problem.Detail + ".", true
	}
	return "Doorsill gave no answer: " + err.Error() + ".\nA change may have been admitted. Calling again with the same arguments joins the first call, or says what came of it.", false
}

// Open lists a page of unresolved intents.
func Open(page api.IntentPage) string {
	words := []string{"Nothing is unresolved."}
	if len(page.Intents) > 0 {
		words[0] = "Unresolved, newest first. " + Follow + " says more of each."
	}
	for _, i := range page.Intents {
		words = append(words, fmt.Sprintf("- %s is %s: %.200q", i.ID, i.State, i.Summary))
	}
	if page.Next != "" {
		words = append(words, "There may be older ones.")
	}
	return lines(words...)
}

// CutOff says that the output of a call is not whole. It is empty if the output is.
func CutOff(d api.Decision) string {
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
