package mcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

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

// setback says why a call has not come to its result, and what is safe to do next.
func (d *Door) setback(decision api.Decision) string {
	var doubt string
	switch i := decision.Intent; {
	case i != nil && decision.Decision != api.Paused:
		return d.standing(*i)
	case i != nil:
		doubt = d.standing(*i)
	case decision.Decision == api.Admitted:
		return lines(because(decision.Reasons))
	}
	var next []string
	for _, step := range decision.Next {
		if step == "read_case" && !d.offer.Load().cases { // the client named the case, and the model cannot read it
			step = "ask_a_person"
		}
		next = append(next, steps[step])
	}
	return lines(verdicts[decision.Decision], because(decision.Reasons), cmp.Or(doubt, lines(next...)))
}

var verdicts = map[api.Verdict]string{
	api.Blocked:  "Blocked, nothing sent.",
	api.Conflict: "In conflict, nothing sent.",
	api.Paused:   "Paused, nothing sent.",
}

var steps = map[string]string{
	"read_state":        "Read the present state first, with the tool that you read it with or with " + readStateTool + ".",
	"read_case":         "Read the case as it is now with " + readCaseTool + ". Then name its version, and only claims that it lists, in " + contextArgument + ". If it lacks what is needed, tell the user.",
	"propose_again":     "Call again if it is still what is wanted.",
	"follow_intent":     followTool + " shows what came of the earlier intent.",
	"ask_a_person":      "Tell the user. Do not try to reach the same end another way.",
	"correct_arguments": "Correct the arguments and call again.",
	"list_actions":      "Only the listed tools can be called. One that is new to its server must first be accepted by a person.",
}

// standing says what is known of an intent, and no more. Like duplicate, it ends its line, since a result may follow.
func (d *Door) standing(i api.Intent) string { return d.known(i) + "\n" }

func (d *Door) known(i api.Intent) string {
	what, person := fmt.Sprintf("%s (%s)", cmp.Or(i.Summary, "another requestor's intent"), i.ID), d.where(i.ID)
	again := "Call again with the same arguments, or call " + followTool + ", to get the outcome. Neither sends it twice."
	switch i.State {
	case api.Verified:
		return lines("Done, and confirmed by reading it back: "+what+".", troubles(i), because(i.Reasons))
	case api.Reported:
		return lines("Reported as done, and not confirmed by reading it back: "+what+".", troubles(i), because(i.Reasons))
	case api.AwaitingApproval:
		return lines("Waiting for a person's approval, nothing sent yet: "+what+".", because(i.Reasons),
			"Ask the user to approve it "+person+until(i.ExpiresAt)+". It is then carried out. Never approve it yourself.", again)
	case api.Unknown:
		return lines("The outcome is unknown: "+what+". Doorsill is reading it back.", because(i.Reasons), troubles(i), again)
	case api.Escalated:
		return lines("The outcome is unknown: "+what+".", because(i.Reasons), troubles(i),
			"This same change is not sent again until a person has said what came of it, "+person+". Tell the user.")
	case api.Failed:
		return lines("It did not happen: "+what+".", because(i.Reasons), troubles(i))
	case api.Stopped:
		return lines("Stopped, nothing sent: "+what+".", because(i.Reasons))
	}
	return lines("Not finished, and still "+string(i.State)+": "+what+".", because(i.Reasons), troubles(i), again)
}

// where says how a person gets to an intent. A space follows the URL, so that no client takes punctuation for part of it.
func (d *Door) where(intent string) string {
	command := "with `" + d.Approve(intent) + "` in a terminal of their own"
	if d.Page != nil {
		if page := d.Page(intent); page != "" {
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

// troubles has what the target said to each attempt that it did not accept, unless a reason has that already.
func troubles(i api.Intent) string {
	var all []string
	for _, a := range i.Attempts {
		if a.Outcome != "" && a.Outcome != "ok" && !strings.Contains(because(i.Reasons), a.Detail) {
			all = append(all, fmt.Sprintf("- attempt %d: %s", a.Number, a.Detail))
		}
	}
	return lines(all...)
}

func duplicate(action api.Action, i api.Intent) string {
	again := fmt.Sprintf("To do it once more on purpose, call %s with this intent, tool and arguments.", repeatTool)
	if action.Identified {
		again = "It can be done only once, so it cannot be repeated on purpose."
	}
	return lines(fmt.Sprintf("This was already done, nothing sent again. It is %s as %s: %s.", i.State, i.ID, cmp.Or(i.Summary, "another requestor asked for it")), troubles(i), again) + "\n"
}
