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

func TestProjectsAndWindowsDoNotJoinEachOthersCalls(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	apps := []*app{l.open("mail", "alpha"), l.open("mail", "alpha"), l.open("mail", "beta", "another-command")}
	for _, a := range apps {
		a.call("post", "a", waits)
	}
	l.approve("1m")
	l.is(l.ledger(), "post a in alpha, post a in alpha, post a in beta")

	apps[0].call("post", "fail", waits)
	l.has(l.approve("1m"), "escalated")
	apps[2].call("post", "fail", waits)
	must(0, apps[0].Close())
	l.open("mail", "alpha").call("post", "fail", "prior_unknown")
}

func TestAnotherCommandOrEnvironmentStopsWhatWaits(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	restart := func(a *app, more ...string) (*app, api.State) {
		must(0, a.Close())
		a = l.open("mail", "project", more...)
		a.call("look", "", "")
		return a, l.intents("intents", "list")[0].State
	}
	a := l.open("mail", "project")
	a.call("post", "a", waits)
	l.env = append(l.env, "TERM_SESSION_ID=2")
	a, state := restart(a)
	l.is(string(state), "awaiting_approval")
	l.env = append(l.env, "STAGE=production")
	a, state = restart(a)
	l.is(string(state), "stopped")
	l.has(l.intents("intents", "list")[0].Reasons[0].Message, "started again with another command, environment")
	a.call("post", "a", waits)
	_, state = restart(a, "--production")
	l.is(string(state), "stopped")
	l.is(l.ledger(), "")
}

func TestACancelledCallIsNotCarriedOut(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a := l.connect(l.command("project", append([]string{"wrap", "--name", "mail", "--hold", "1m"}, l.upstream()...)...))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go a.CallTool(ctx, &sdk.CallToolParams{Name: "post", Arguments: object{"text": "a"}}) //nolint:errcheck // it is cancelled
	l.until("it waits", func() bool { return len(l.intents("approve")) == 1 })
	cancel()
	l.until("it was stopped", func() bool { return l.intents("intents", "list")[0].State == api.Stopped })
	l.is(l.ledger(), "")
}

func TestTheCommandIsInNoFile(t *testing.T) {
	t.Parallel()
	const key = "nothing-says-that-this-is-a-key"
	l := newLaptop(t)
	a := l.open("mail", "project", "-k", key)
	a.call("post", "a", waits)
	l.has(l.approve("1m"), "reported")
	must(0, a.Close())
	l.has(l.imported(2), "no client is running mail")
	l.has(l.imported(0, append([]string{"--data", string(l.data())}, l.upstream("-k", key)...)...), "nothing to accept")
	l.run(0, "stop")
	for path, text := range filesUnder(string(l.data())) {
		if strings.Contains(text, key) {
			t.Errorf("%s holds the key", path)
		}
	}
}

func TestAWrapUpgradesTheFileOfAnEarlierVersion(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	must(0, l.open("mail", "project").Close())
	file := l.data().File("mail")
	l.edit(strings.TrimSuffix(file, "yaml")+"lock.json", `"format": 2`, `"command": "sha256:0"`)
	l.edit(file, "[doorsill, wrap, --name, mail]", "[server, --token, tok-0123456789]")
	l.edit(file, "      attempts: 1\n", "      attempts: 1 # mine\n      settles_within: 2s\n")
	l.open("mail", "project").call("post", "a", waits)
	for path, text := range filesUnder(string(l.data()) + "/wrapped") {
		if strings.Contains(text, "tok-0123456789") || strings.Contains(text, "settles_within") {
			t.Errorf("%s is not upgraded:\n%s", path, text)
		}
	}
	l.has(string(must(os.ReadFile(file))), "# mine")
}

// filesUnder has the text of every file in a folder, by its path there.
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
