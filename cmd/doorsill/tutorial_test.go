//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// TestTutorial follows docs/tutorial.md in one shell. A console block has commands and their complete output, a yaml
// block is appended to a file, and a diff block edits a file.
func TestTutorial(t *testing.T) {
	t.Parallel()
	r := newTutorialShell(t)
	page := string(st.Must(os.ReadFile("../../docs/tutorial.md"))(t))
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		switch first, rest, _ := strings.Cut(block[2], "\n"); block[1] {
		case "console":
			for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[2], -1)[1:] {
				command, want, _ := strings.Cut(step, "\n")
				r.run(command, want)
			}
		case "yaml":
			r.edit(strings.TrimSuffix(strings.TrimPrefix(first, "# Add to the end of "), ":"),
				func(text string) string { return text + rest })
		case "diff":
			without := func(mark string) string {
				return regexp.MustCompile(`(?m)^(\`+mark+`.*\n|.)`).ReplaceAllString(rest, "")
			}
			r.edit(strings.TrimPrefix(first, "--- "), strings.NewReplacer(without("+"), without("-")).Replace)
		default:
			t.Fatalf("a block of %q would not be tested", block[1])
		}
	}
	if _, err := os.Stat(filepath.Join(r.dir, "forged.jsonl")); err != nil {
		t.Error("the page's last step was not reached:", err)
	}
}

// tutorialShell is the bash process that runs the tutorial's commands.
type tutorialShell struct {
	*testing.T
	dir    string
	stdin  io.Writer
	stdout *bufio.Scanner
	// seen is all the output so far.
	seen string
}

func newTutorialShell(t *testing.T) *tutorialShell {
	for _, program := range []string{"bash", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			prerequisite.Missing(t, "the tutorial needs %s", program)
		}
	}
	r := &tutorialShell{T: t, dir: t.TempDir()}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	shell := exec.CommandContext(ctx, "bash")
	shell.Dir, shell.Env = r.dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
	}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error {
		return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
	} // also kills the servers that it started
	r.stdin, r.stdout = st.Must(shell.StdinPipe())(t), bufio.NewScanner(st.Must(shell.StdoutPipe())(t))
	shell.Stderr = shell.Stdout
	st.Check(t, shell.Start())
	t.Cleanup(func() { cancel(); _ = shell.Wait() })
	return r
}

// run runs a command and checks its output. It differs from the page only in using free ports and longer waits.
func (r *tutorialShell) run(command, want string) {
	const free, done = " 127.0.0.1:0", "-- done --"
	bank := r.lastMatch(`bank are at http://(\S+),`)
	typed := strings.NewReplacer(
		" ID", " "+r.lastMatch(`(int_\w+)`), "DIGEST", r.lastMatch(`Digest +(\S+)`), treasury.Addr, bank,
		"demo bank", "demo bank --addr"+free, "intents approve", "intents approve --wait 1m", "doorsill propose",
		"doorsill propose --wait 2m",
		"doorsill serve", "doorsill serve --agent-addr"+free+" --worker-addr"+free+" --operator-addr"+free,
	).Replace(command)
	if !strings.HasSuffix(command, "&") {
		typed += "; echo " + done
	}
	st.Must(fmt.Fprintln(r.stdin, typed))(r)

	// A line with only … matches any number of lines. Elsewhere, … matches within one line.
	pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllString(regexp.QuoteMeta(want), `(.*\n)*`)
	matches := regexp.MustCompile(`\A` + strings.NewReplacer("…", ".*", regexp.QuoteMeta(treasury.Addr),
		`127\.0\.0\.1:\d+`).Replace(pattern) + `\z`).MatchString
	got := ""
	for (!strings.HasSuffix(command, "&") || !matches(got)) && r.stdout.Scan() && r.stdout.Text() != done {
		got += r.stdout.Text() + "\n"
	}
	r.seen += got
	if !matches(got) {
		r.Fatalf("$ %s\n%s\nThe page says:\n%s", command, got, want)
	}
	if command == "doorsill init" {
		r.edit("doorsill.yaml", strings.NewReplacer(treasury.Addr, bank).Replace)
	}
}

// lastMatch returns the first group of the pattern's last match in the output so far.
func (r *tutorialShell) lastMatch(pattern string) (group string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.seen, -1) {
		group = match[1]
	}
	return group
}

func (r *tutorialShell) edit(name string, change func(string) string) {
	file := filepath.Join(r.dir, name)
	text := string(st.Must(os.ReadFile(file))(r))
	if change(text) == text {
		r.Fatalf("the edit does not apply to %s", name)
	}
	st.Check(r, os.WriteFile(file, []byte(change(text)), 0o600))
}
