package deploy

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/cli"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// TestMain lets the test binary also run as doorsill, and as an MCP server.
func TestMain(m *testing.M) {
	switch word := append(os.Args, "-")[1]; {
	case word == "notebook":
		notebook(os.Args[2])
	case word[0] != '-':
		os.Exit(cli.Main())
	default:
		m.Run()
	}
}

// notebook is an MCP server whose one tool adds a line to a file.
func notebook(file string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "notebook", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add"}, func(_ context.Context, _ *mcp.CallToolRequest, in struct {
		Line string `json:"line"`
	}) (*mcp.CallToolResult, any, error) {
		lines, _ := os.ReadFile(file)
		return &mcp.CallToolResult{}, nil, os.WriteFile(file, append(lines, in.Line+"\n"...), 0o600)
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// shell runs programs in a folder, with extra environment variables.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) command(program string, args ...string) *exec.Cmd {
	s.t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		prerequisite.Missing(s.t, "this test needs %s", program)
	}
	c := exec.Command(program, args...)
	c.Dir = s.dir
	c.Env = append(c.Environ(), s.env...)
	return c
}

// run runs a program that must succeed, and returns its trimmed output.
func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	var stderr bytes.Buffer
	c := s.command(program, args...)
	c.Stderr = &stderr
	out, err := c.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", c, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// launch leaves a program running until the test ends.
func (s shell) launch(c *exec.Cmd) {
	s.t.Helper()
	c.Stderr = s.t.Output()
	Check(s.t, c.Start())
	s.t.Cleanup(func() { _, _ = c.Process.Kill(), c.Wait() })
}

// start launches a program, and returns once it has printed a line that contains want.
func (s shell) start(want, program string, args ...string) *exec.Cmd {
	s.t.Helper()
	c := s.command(program, args...)
	out := Must(c.StdoutPipe())(s.t)
	s.launch(c)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), want) {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return c
		}
	}
	s.t.Fatalf("%s exited before it printed %q", c, want)
	return nil
}

func wantContains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in:\n%s", want, text)
	}
}
