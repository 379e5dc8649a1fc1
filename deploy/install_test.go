package deploy

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var (
	slow    = flag.Bool("slow", false, "also install the program, and check it for other systems")
	archive = flag.String("archive", "", "try the program in this `file` of a release, which is for this system")
)

const (
	module = "github.com/doorsill/doorsill"
	tag    = "v0.99.0"
)

// repository commits a copy of a folder to a new, tagged git repository. It returns a shell in which git resolves the
// module's URL to that repository and can reach no other remote.
func repository(t *testing.T, folder string) shell {
	s := shell{t: t, dir: t.TempDir()}
	s.env = []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "config"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}
	s.run("git", "config", "--global", "url.file://"+filepath.ToSlash(s.dir)+".insteadOf", "https://"+module)
	s.run("git", "init")
	s.run("git", "--work-tree", folder, "add", "--all")
	s.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", tag)
	s.run("git", "tag", tag)
	return s
}

// TestGoInstall catches faults that building a checkout does not: a replace directive, a file that a module zip
// rejects, or an embedded file that the zip leaves out.
func TestGoInstall(t *testing.T) {
	if !*slow {
		t.Skip("it needs the network, and builds the program again; give -slow to run it")
	}
	s, bin := repository(t, Must(filepath.Abs(".."))(t)), t.TempDir()
	// A separate module cache keeps the fake tag out of the real cache, which serves as its first proxy.
	proxies := "file://" + filepath.ToSlash(s.run("go", "env", "GOMODCACHE")) + "/cache/download," + s.run("go", "env", "GOPROXY")
	s.dir, s.env = bin, append(s.env, "GOBIN="+bin, "GOMODCACHE="+t.TempDir(), "GOPROXY="+proxies, "GOPRIVATE="+module)
	s.run("go", "install", "-modcacherw", "-trimpath", module+"/cmd/doorsill@"+tag)
	smokeTest(t, filepath.Join(bin, "doorsill"), tag)
}

func TestArchive(t *testing.T) {
	if *archive == "" {
		t.Skip("give -archive FILE to try what .ci/release has built")
	}
	smokeTest(t, filepath.Join(unpack(t, *archive), "doorsill"), strings.Split(filepath.Base(*archive), "_")[1])
}

func unpack(t *testing.T, archive string) (folder string) {
	s := shell{t: t, dir: t.TempDir()}
	s.run("tar", "-xf", archive, "--strip-components=1")
	return s.dir
}

// smokeTest runs a new user's first commands, in an empty folder and with an empty home.
func smokeTest(t *testing.T, doorsill, version string) {
	s := shell{t: t, dir: t.TempDir()}
	s.env = []string{"HOME=" + s.dir, "USERPROFILE=" + s.dir, "XDG_DATA_HOME=", "DOORSILL_DATA=", "PATH=" + filepath.Dir(doorsill)}
	Want(t, "doorsill version "+version, s.run(doorsill, "--version"))
	wantContains(t, s.run(doorsill, "demo"), "Through Doorsill it was 8 of 8")
	s.run(doorsill, "init")
	wantContains(t, s.run(doorsill, "test"), "scenarios passed")

	file := filepath.Join(s.dir, "notes.txt")
	defer s.run(doorsill, "stop")
	wrap := s.command(doorsill, "wrap", "--name", "notes", "--", Must(os.Executable())(t), "notebook", file)
	session := Must(mcp.NewClient(&mcp.Implementation{Name: "user", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: wrap}, nil))(t)
	defer func() { _ = session.Close() }()
	result := Later(func() error {
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "add", Arguments: map[string]any{"line": "milk"}})
		return err
	})
	var waiting api.IntentPage
	for limit := time.Now().Add(Patience); len(waiting.Intents) == 0; {
		Check(t, json.Unmarshal([]byte(s.run(doorsill, "intents", "list", "--state", "awaiting_approval", "--json")), &waiting))
		if time.Now().After(limit) {
			t.Fatal("the call never came to wait for approval")
		}
	}
	_, err := os.Stat(file)
	Want(t, "true", os.IsNotExist(err))
	s.run(doorsill, "intents", "approve", waiting.Intents[0].ID, "--digest", waiting.Intents[0].Digest, "--wait", "1m")
	Check(t, Receive(t, result))
	Want(t, "milk\n", string(Must(os.ReadFile(file))(t)))
}

// TestReleaseScript runs .ci/release on a stub program that builds quickly and prints its version as the real one does.
func TestReleaseScript(t *testing.T) {
	source := t.TempDir()
	Check(t, os.CopyFS(filepath.Join(source, ".ci"), os.DirFS("../.ci")))
	Check(t, os.CopyFS(source, fstest.MapFS{
		"go.mod":                          {Data: []byte("module " + module + "\ngo 1.26\n")},
		"cmd/doorsill/main.go":            {Data: []byte(`package main; import ("os"; "runtime/debug"); func main() { i, _ := debug.ReadBuildInfo(); os.Stdout.WriteString(i.Main.Version) }`)},
		"LICENSE":                         {Data: []byte("the licence")},
		"deploy/systemd/doorsill.service": {},
	}))
	s, target := repository(t, source), runtime.GOOS+"/"+runtime.GOARCH
	s.run("git", "checkout", ".")
	Check(t, os.WriteFile(filepath.Join(s.dir, "cmd/doorsill/main.go"), []byte("work in progress"), 0o600))
	s.run("bash", ".ci/release", tag, target)
	s.run("git", "tag", "latest")
	for version, refusal := range map[string]string{tag: "already exists", "latest": "Use a tag such as v0.1.0", "v0.98.0": "v0.98.0 not found"} {
		out, err := s.command("bash", ".ci/release", version, target).CombinedOutput()
		wantContains(t, fmt.Sprint(string(out), err), refusal)
		wantContains(t, fmt.Sprint(err), "exit status")
	}
	Want(t, "1", len(Must(os.ReadDir(filepath.Join(s.dir, "dist")))(t)))

	s.dir = filepath.Join(s.dir, "dist", tag)
	name, _, _ := strings.Cut(s.run("shasum", "--check", "SHA256SUMS"), ": OK")
	folder := unpack(t, filepath.Join(s.dir, name))
	Want(t, tag+" the licence", s.run(filepath.Join(folder, "doorsill")), string(Must(os.ReadFile(filepath.Join(folder, "LICENSE")))(t)))
}
