// Package e2e tests the built program against the official MCP and A2A clients,
// MCP servers and conformance runner. It needs Node 22, and npm ci in this folder.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/doorsill/doorsill/internal/cli" // so that a change to the program invalidates the test cache
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	"github.com/doorsill/doorsill/internal/testkit/program"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var binary string

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "doorsill-e2e-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	binary = filepath.Join(folder, "doorsill")
	parallel.AtLeast(6)
	m.Run()
}

var build = sync.OnceValue(func() error { return program.Build(binary) })

var hasNode = sync.OnceValue(func() bool {
	return exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() == nil
})

// user runs commands with a separate home and data folder.
type user struct {
	t          *testing.T
	home, data string
	environ    []string
}

func newUser(t *testing.T) *user {
	t.Helper()
	if _, err := os.Stat(official(t, "conformance")); err != nil || !hasNode() {
		prerequisite.Missing(t, "this test needs Node 22, and npm ci in e2e")
	}
	Check(t, build())
	Must(os.ReadDir("testdata"))(t) // the test cache does not see what Node reads
	home := Must(filepath.EvalSymlinks(t.TempDir()))(t)
	u := &user{t: t, home: home, data: filepath.Join(home, "data")}
	u.environ = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DOORSILL_DATA=" + u.data}
	return u
}

// official returns the path of the script of an npm package under @modelcontextprotocol.
func official(t *testing.T, name string) string {
	return Must(filepath.Abs(filepath.Join("node_modules", "@modelcontextprotocol", name, "dist", "index.js")))(t)
}

// command returns a command that outlives the test's context, so that a cleanup can stop it gracefully. Its stderr is
// logged if the test fails.
func (u *user) command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*Patience)
	c, stderr := exec.CommandContext(ctx, name, args...), new(bytes.Buffer)
	c.Env, c.Stderr, c.WaitDelay = slices.Clone(u.environ), stderr, 10*time.Second
	u.t.Cleanup(func() {
		cancel()
		if u.t.Failed() && stderr.Len() > 0 {
			u.t.Logf("%s said:\n%.4000s", c, stderr)
		}
	})
	return c
}

func (u *user) doorsill(args ...string) string {
	u.t.Helper()
	out, err := u.command(binary, args...).Output()
	if err != nil {
		u.t.Fatalf("doorsill %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.1000s", err, text)
	}
	return value
}

func contains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %.2000s", phrase, text)
		}
	}
}
