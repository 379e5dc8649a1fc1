package git_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	giteatest.Main(m)
}

type object = canon.Object

// repository is a bare repository in a folder, which the tests read and change without the connector.
type repository struct {
	*testing.T
	dir, base string
}

// newRepository commits files to main. A name may begin with a mode and a space.
func newRepository(t *testing.T, files map[string]string) *repository {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		prerequisite.Missing(t, "this test needs git")
	}
	r := &repository{T: t, dir: t.TempDir()}
	r.git("", "init", "--bare", "--template=", "--initial-branch=main", "--object-format=sha1")
	r.base = r.commit("main", "", files)
	return r
}

func (r *repository) git(input string, args ...string) string {
	r.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin, cmd.Env = r.dir, strings.NewReader(input), []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=."}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *repository) commit(branch, parent string, files map[string]string) string {
	r.Helper()
	script := "commit refs/heads/" + branch + "\ncommitter T <t@example.com> 1700000000 +0000\ndata 0\n"
	if parent != "" {
		script += "from " + parent + "\n"
	}
	for name, content := range files {
		if !strings.HasPrefix(name, "1") {
			name = "100644 " + name
		}
		script += fmt.Sprintf("M %s inline %s\ndata %d\n%s\n", name[:6], name[7:], len(content), content)
	}
	r.git(script, "fast-import", "--quiet", "--force")
	return r.tip(branch)
}

func (r *repository) tip(branch string) string {
	return r.git("", "for-each-ref", "--format=%(objectname)", "refs/heads/"+branch)
}

func (r *repository) write(name, content string) string {
	path := filepath.Join(r.dir, name)
	st.Check(r, os.MkdirAll(filepath.Dir(path), 0o700))
	st.Check(r, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (r *repository) open() *connectortest.Connector { return open(r.T, `{url: %q}`, r.dir) }

// backend serves the repository through git http-backend.
func (r *repository) backend() http.Handler {
	r.git("", "config", "http.receivepack", "true")
	return &cgi.Handler{
		Path: st.Must(exec.LookPath("git"))(r), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
}

func open(t *testing.T, settings string, args ...any) *connectortest.Connector {
	t.Helper()
	return connectortest.Open(t, git.New(nil), fmt.Sprintf(settings, args...))
}

// adding returns a patch that adds a file.
func adding(path string) string {
	return "--- /dev/null\n+++ b/" + path + "\n@@ -0,0 +1 @@\n+new\n"
}

func call(t *testing.T, c *connectortest.Connector, verb string, fields object) connector.Outcome {
	return c.Do(t.Context(), object{verb: fields})
}

// body makes a call that must succeed, and returns its body.
func body(t *testing.T, c *connectortest.Connector, verb string, fields object) object {
	t.Helper()
	o := call(t, c, verb, fields)
	if o.Result["ok"] != true {
		t.Fatalf("%s: %s", verb, summarize(o))
	}
	return o.Result["body"].(object)
}

// summarize returns an outcome as one line of text.
func summarize(o connector.Outcome) string {
	switch {
	case o.Result["ok"] == true:
		return canon.Text(o.Result["body"])
	case o.Delivery == connector.Answered:
		return fmt.Sprint(o.Result["problem"], ": ", o.Message())
	}
	return fmt.Sprint(o.Delivery, ": ", o.Detail)
}

func wantContains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.600s\nwant %s", got, want)
	}
}

// pushOf gives the fields that push a patch to a new branch.
func pushOf(t *testing.T, c *connectortest.Connector, branch, base, patch string) object {
	t.Helper()
	return object{
		"branch": branch, "expect": "", "base": base, "patch": patch, "tree": body(t, c, "apply", object{"base": base, "patch": patch})["tree"],
		"message": "Add a file", "author": "Agent <agent@example.com>", "time": "2026-01-02T03:04:05.6Z",
	}
}

func with(fields, changed object) object {
	fields = maps.Clone(fields)
	maps.Copy(fields, changed)
	return fields
}
