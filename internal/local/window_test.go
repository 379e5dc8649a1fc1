//go:build unix

package local_test

import (
	"context"
	"io/fs"
	"os"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
)

func TestCallsAreNotDeduplicatedAcrossProjectsOrWindows(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	clients := []*mcpClient{l.open("mail", "alpha"), l.open("mail", "alpha"), l.open("mail", "beta", "another-command")}
	for _, a := range clients {
		a.call("post", "a", awaitingApproval)
	}
	l.approveAll("1m")
	l.wantEqual(l.ledger(), "post a in alpha, post a in alpha, post a in beta")

	clients[0].call("post", "fail", awaitingApproval)
	l.wantContains(l.approveAll("1m"), "escalated")
	clients[2].call("post", "fail", awaitingApproval)
	must(0, clients[0].Close())
	l.open("mail", "alpha").call("post", "fail", "prior_unknown")
}

func TestChangedCommandOrEnvCancelsPendingCalls(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	restart := func(a *mcpClient, more ...string) (*mcpClient, api.State) {
		must(0, a.Close())
		a = l.open("mail", "project", more...)
		a.call("look", "", "")
		return a, l.intents("intents", "list")[0].State
	}
	a := l.open("mail", "project")
	a.call("post", "a", awaitingApproval)
	l.env = append(l.env, "TERM_SESSION_ID=2")
	a, state := restart(a)
	l.wantEqual(string(state), "awaiting_approval")
	l.env = append(l.env, "STAGE=production")
	a, state = restart(a)
	l.wantEqual(string(state), "stopped")
	l.wantContains(l.intents("intents", "list")[0].Reasons[0].Message, "started again with another command, environment")
	a.call("post", "a", awaitingApproval)
	_, state = restart(a, "--production")
	l.wantEqual(string(state), "stopped")
	l.wantEqual(l.ledger(), "")
}

func TestCancelledCallIsNotSent(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.connect(l.command("project", append([]string{"wrap", "--name", "mail", "--hold", "1m"}, l.upstreamArgs()...)...))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go a.CallTool(ctx, &sdk.CallToolParams{Name: "post", Arguments: object{"text": "a"}}) //nolint:errcheck // it is cancelled
	l.waitUntil("it waits", func() bool { return len(l.intents("approve")) == 1 })
	cancel()
	l.waitUntil("it was stopped", func() bool { return l.intents("intents", "list")[0].State == api.Stopped })
	l.wantEqual(l.ledger(), "")
}

func TestUpstreamCommandIsNeverStored(t *testing.T) {
	t.Parallel()
	const key = "nothing-says-that-this-is-a-key"
	l := newLaptop(t)
	a := l.open("mail", "project", "-k", key)
	a.call("post", "a", awaitingApproval)
	l.wantContains(l.approveAll("1m"), "reported")
	must(0, a.Close())
	l.wantContains(l.runImport(2), "no client is running mail")
	l.wantContains(l.runImport(0, append([]string{"--data", string(l.data())}, l.upstreamArgs("-k", key)...)...),
		"nothing to accept")
	l.run(0, "stop")
	for path, text := range filesUnder(string(l.data())) {
		if strings.Contains(text, key) {
			t.Errorf("%s holds the key", path)
		}
	}
}

func TestWrapUpgradesOldFile(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	must(0, l.open("mail", "project").Close())
	file := l.data().File("mail")
	l.edit(strings.TrimSuffix(file, "yaml")+"lock.json", `"format": 2`, `"command": "sha256:0"`)
	l.edit(file, "[doorsill, wrap, --name, mail]", "[server, --token, tok-0123456789]")
	l.edit(file, "      attempts: 1\n", "      attempts: 1 # mine\n      settles_within: 2s\n")
	l.open("mail", "project").call("post", "a", awaitingApproval)
	for path, text := range filesUnder(string(l.data()) + "/wrapped") {
		if strings.Contains(text, "tok-0123456789") || strings.Contains(text, "settles_within") {
			t.Errorf("%s is not upgraded:\n%s", path, text)
		}
	}
	l.wantContains(string(must(os.ReadFile(file))), "# mine")
}

// filesUnder returns the content of every file in a folder, by relative path.
func filesUnder(dir string) map[string]string {
	texts := map[string]string{}
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			texts[path] = string(must(fs.ReadFile(os.DirFS(dir), path)))
		}
		return err
	}))
	return texts
}
