package local_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/local"
)

// laptop is a temporary home directory, with an MCP server to wrap.
type laptop struct {
	testing.TB
	home string
	env  []string
	// server is the upstream's folder.
	server string
}

func toolDefinition(name, description string, reads bool) object {
	return object{
		"name": name, "description": description, "annotations": object{"readOnlyHint": reads},
		"inputSchema": object{"type": "object", "properties": object{"text": object{"type": "string"}}},
	}
}

var look, post = toolDefinition("look", "Looks.", true), toolDefinition("post", "Posts.", false)

func newLaptop(t testing.TB) *laptop {
	l := &laptop{TB: t, home: t.TempDir(), server: t.TempDir()}
	l.env = []string{"HOME=" + l.home, "PATH=" + l.folder("bin"), "GORACE=atexit_sleep_ms=0"}
	l.setTools(look, post)
	t.Cleanup(func() { l.run(0, "stop") })
	return l
}

func (l *laptop) folder(name string) string {
	must(0, os.MkdirAll(filepath.Join(l.home, name), 0o700))
	return filepath.Join(l.home, name)
}

func (l *laptop) data() local.Folder { return local.UserFolder(func(string) string { return l.home }) }

func (l *laptop) setTools(tools ...object) {
	next := filepath.Join(l.server, "next")
	must(0, os.WriteFile(next, must(json.Marshal(tools)), 0o600))
	must(0, os.Rename(next, filepath.Join(l.server, "tools.json")))
}

func (l *laptop) command(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Dir, cmd.Env = l.folder(dir), l.env
	return cmd
}

// run runs doorsill, checks its exit code, and returns its combined output.
func (l *laptop) run(code int, args ...string) string {
	l.Helper()
	cmd := l.command("terminal", args...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		l.Fatalf("doorsill %q: %s, not %d:\n%s", args, cmd.ProcessState, code, output)
	}
	return string(output)
}

func (l *laptop) upstreamArgs(more ...string) []string {
	return append([]string{"--", must(os.Executable()), "upstream", l.server}, more...)
}

func (l *laptop) wrapArgs(name string, more ...string) []string {
	return append([]string{"wrap", "--name", name, "--hold", "200ms"}, l.upstreamArgs(more...)...)
}

// mcpClient is a client with one wrapped server.
type mcpClient struct {
	*laptop
	*sdk.ClientSession
	process *exec.Cmd
	changed chan struct{}
}

func (l *laptop) open(name, dir string, more ...string) *mcpClient {
	return l.connect(l.command(dir, l.wrapArgs(name, more...)...))
}

func (l *laptop) connect(cmd *exec.Cmd) *mcpClient {
	a := &mcpClient{laptop: l, process: cmd, changed: make(chan struct{}, 100)}
	log := must(os.CreateTemp(l.home, "log"))
	cmd.Stderr = log
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ClientOptions{
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { a.changed <- struct{}{} },
	})
	var err error
	if a.ClientSession, err = client.Connect(l.Context(),
		&sdk.CommandTransport{Command: cmd, TerminateDuration: time.Minute}, nil); err != nil {
		l.Fatalf("%v:\n%s", err, must(os.ReadFile(log.Name())))
	}
	l.Cleanup(func() { _, _ = a.Close(), log.Close() })
	return a
}

// tools lists the upstream's tools that the client sees.
func (a *mcpClient) tools() string {
	var names []string
	for _, tool := range must(a.ListTools(a.Context(), nil)).Tools {
		if !strings.HasPrefix(tool.Name, "doorsill_") {
			names = append(names, tool.Name)
		}
	}
	return strings.Join(names, " ")
}

// call calls a tool, checks that the result contains want, and returns the text that a model would see. If want is
// empty, the call must succeed.
func (a *mcpClient) call(tool, text, want string) string {
	a.Helper()
	result := must(a.CallTool(a.Context(), &sdk.CallToolParams{Name: tool, Arguments: object{"text": text}}))
	content := map[bool]string{true: "error: "}[result.IsError]
	for _, block := range result.Content {
		content += block.(*sdk.TextContent).Text
	}
	a.wantContains(content, want)
	if result.IsError && want == "" {
		a.Fatal(content)
	}
	return content
}

func (l *laptop) wantContains(text string, parts ...string) {
	l.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			l.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (l *laptop) wantEqual(got, want string) {
	l.Helper()
	if got != want {
		l.Fatalf("got %q, want %q", got, want)
	}
}

func (l *laptop) intents(args ...string) []api.Intent {
	var page api.IntentPage
	must(0, json.Unmarshal([]byte(l.run(0, append(args, "--json")...)), &page))
	return page.Intents
}

// approveAll approves every waiting intent, and returns the output of the approve commands.
func (l *laptop) approveAll(wait string) (output string) {
	for _, i := range l.intents("approve") {
		if i.State == api.AwaitingApproval {
			output += l.run(0, "approve", i.ID, "--digest", i.Digest, "--wait", wait)
		}
	}
	return output
}

func (l *laptop) ledger() string {
	text, _ := os.ReadFile(filepath.Join(l.server, "ledger"))
	return strings.Join(slices.Sorted(strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' })), ", ")
}

// edit replaces the first occurrence of old in a file.
func (l *laptop) edit(path, old, with string) {
	l.Helper()
	text := string(must(os.ReadFile(path)))
	l.wantContains(text, old)
	must(0, os.WriteFile(path, []byte(strings.Replace(text, old, with, 1)), 0o600))
}

func (l *laptop) waitUntil(what string, condition func() bool) {
	l.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.Fatalf("timed out waiting until %s", what)
		}
	}
}
