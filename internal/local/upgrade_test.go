//go:build unix

package local_test

import (
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Version 0.1.0 proposed as person:USER, with no window.
func TestLegacyRequestorIntentsStillBlockRetries(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.open("mail", "project")
	probe := a.propose("probe")
	l.run(0, "intents", "cancel", probe.ID)
	requestor := regexp.MustCompile(`"requestor": ?"(person:[^"]+)@`).FindStringSubmatch(l.run(0, "intents", "show",
		probe.ID, "--json"))[1]
	token := strings.TrimSpace(string(must(l.command("terminal", "grants", "create", "--requestor", requestor,
		"--agent", "mail", "--action", "mail.*").Output())))
	for _, text := range []string{"fail", "untold"} {
		l.run(3, "propose", "--token", token, "mail.post", "text="+text)
	}
	l.approveAll("1m")
	earlier := l.intents("intents", "list")
	undelivered, inDoubt := earlier[0], earlier[1]
	use := func(tool string, arguments object) string {
		return must(a.CallTool(t.Context(),
			&sdk.CallToolParams{Name: tool, Arguments: arguments})).Content[0].(*sdk.TextContent).Text
	}

	l.wantContains(use("doorsill_unresolved", object{}), inDoubt.ID+" is escalated")
	l.wantContains(a.call("post", "fail", "prior_unknown"), inDoubt.ID)
	l.wantContains(a.call("post", "untold", "done_before"), undelivered.ID)
	l.wantEqual(l.received(), "fail untold")

	a.call("post", "untold", awaitingApproval) // the client has been told the outcome, so this is a new call
	l.run(0, "intents", "cancel", l.intents("intents", "list")[0].ID)
	l.wantContains(use("doorsill_repeat", object{
		"intent": undelivered.ID, "tool": "post", "arguments": object{"text": "untold"},
	}), "Waiting for a person's approval")
	l.run(0, "intents", "resolve", inDoubt.ID, "--outcome", "not_applied", "--note", "looked", "--force")
	a.call("post", "fail", awaitingApproval)
}
