package git_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const page = "../../../docs/git.md"

// governed is a server with the release in docs/git.md. [govern] points it at a new repository in Gitea.
type governed struct {
	*st.Site
	t                *testing.T
	gitea            *giteatest.Server
	wire             *connectortest.Wire
	repository, base string
}

func govern(t *testing.T) governed {
	g := governed{t: t, gitea: giteatest.Shared(t), Site: st.Start(t, server.Config{})}
	g.repository, g.wire = g.gitea.Repository(t), connectortest.Relay(t, strings.TrimPrefix(g.gitea.URL, "http://"))
	g.Serve(st.Documented(t, page), "https://git.example.com/acme/shop", "http://"+g.wire.Addr+"/"+g.repository,
		"user: doorsill", "user: "+giteatest.Admin, "${{ env.GIT_TOKEN }}", fmt.Sprintf("%q", g.gitea.Token))
	var listing struct{ Commit string }
	st.Check(t, json.Unmarshal(g.Propose(api.Proposal{Action: "repo.list", Args: []byte(`{}`)}, st.Patience).Result, &listing))
	g.base = listing.Commit
	return g
}

func (g governed) push(branch, base, patch string) api.Decision {
	return g.Propose(api.Proposal{Action: "repo.push", Args: canon.Bytes(object{"branch": branch, "base": base, "patch": patch, "message": "Add a file"})}, st.Patience)
}

func (g governed) waiting(base, patch string) *api.Intent {
	g.t.Helper()
	d := g.push("agent/work", base, patch)
	if st.Outcome(d) != "202 awaiting_approval" {
		g.t.Fatal(d)
	}
	return d.Intent
}

// log returns the commits of agent/work according to Gitea, newest first.
func (g governed) log() (ids []string) {
	var commits []struct{ SHA string }
	g.gitea.Call(g.t, "GET", "/repos/"+g.repository+"/commits?sha=agent/work", nil, &commits)
	for _, commit := range commits {
		ids = append(ids, commit.SHA)
	}
	return ids
}

func TestPushIsVerifiedOnceWithItsReplyCutOff(t *testing.T) {
	t.Parallel()
	g := govern(t)
	waiting := g.waiting(g.base, adding("new.txt"))
	wantContains(t, string(canon.Encode(st.Must(g.Admin.Intent(t.Context(), waiting.ID))(t))), `"diff":"diff --git a/new.txt b/new.txt\nnew file mode 100644\n`)
	g.wire.CutAfter("refs/heads/agent/work\x00")
	done := g.Approve(waiting)
	log := g.log()
	st.Want(t, fmt.Sprintf(`verified 1 1 in_doubt {"commit":%q} [%s]`, log[0], g.base), done.State, g.wire.Cuts(), len(done.Attempts), done.Attempts[0].Outcome, string(done.Result), log[1:])

	again := g.push("agent/work", g.base, adding("new.txt"))
	st.Want(t, "200 verified true "+fmt.Sprint(log), st.Outcome(again), again.Duplicate, g.log())
	wantContains(t, string(g.Propose(api.Proposal{Action: "repo.read", Args: []byte(`{"at": "agent/work", "path": "new.txt"}`)}, st.Patience).Result), `"text":"new\n"`)
	st.Want(t, "verified 3", g.Approve(g.waiting(log[0], adding("next.txt"))).State, len(g.log()))
	st.Want(t, "false", strings.Contains(string(g.Dump()), g.gitea.Token))
	g.wire.Close()
	st.Want(t, "409 state_unavailable", st.Outcome(g.push("agent/other", g.base, adding("x"))))
}

func TestPushIsStoppedWhenItsBranchHasMovedAndFailsWhenItIsProtected(t *testing.T) {
	t.Parallel()
	g := govern(t)
	base := g.base
	for _, name := range []string{"made", "moved"} {
		waiting := g.waiting(base, adding("new.txt"))
		base = g.gitea.Commit(t, g.repository, "agent/work", name, name)
		done := g.Approve(waiting)
		st.Want(t, "stopped 0 "+base, done.State, len(done.Attempts), g.log()[0])
		wantContains(t, fmt.Sprint(done.Reasons), "branch.commit moved")
	}
	g.gitea.Call(t, "POST", "/repos/"+g.repository+"/branch_protections", map[string]any{"rule_name": "agent/*"}, nil)
	done := g.Approve(g.waiting(base, adding("new.txt")))
	st.Want(t, "failed "+base, done.State, g.log()[0])
	wantContains(t, fmt.Sprint(done.Reasons), "protected branch")
}

func TestInvalidPushIsRejectedWithItsCause(t *testing.T) {
	t.Parallel()
	r := newRepository(t, map[string]string{"README.md": "A project.\n"})
	g := governed{Site: st.Start(t, server.Config{}), base: r.base}
	g.Serve(st.Documented(t, page), "https://git.example.com/acme/shop.git", fmt.Sprintf("%q", r.dir), "user: doorsill", "", "password: ${{ env.GIT_TOKEN }}", "")
	theirs := r.commit("agent/theirs", r.base, map[string]string{".gitea/workflows/ci.yaml": "on: push\n"})
	for _, bad := range [][5]string{
		{"agent/work", g.base, edit, "422 invalid_arguments", "the patch does not apply"},
		{"agent/work", g.base, adding("../x"), "422 invalid_arguments", "the patch leaves the repository"},
		{"agent/work", g.base, adding("x") + "+more\n", "422 invalid_arguments", "miscounted"},
		{"agent/work", strings.Repeat("a", 40), adding("x"), "422 invalid_arguments", "no branch of the repository has the commit"},
		{"agent/work", "--help", adding("x"), "422 invalid_arguments", "is not a full id"},
		{"--force", g.base, adding("x"), "422 invalid_arguments", "cannot be the name of a branch"},
		{"main", g.base, adding("x"), "403 policy_blocked", "push to a branch under agent/"},
		{"agent/theirs", theirs, "diff --git a/.gitea/workflows/ci.yaml b/x\nrename from .gitea/workflows/ci.yaml\nrename to x\n", "403 policy_blocked", "workflows are changed by people"},
		{"agent/work", g.base, "diff --git a/l b/l\nnew file mode 120000\n" + adding("l"), "403 precondition_failed", "may not touch a symlink"},
		{"agent/work", theirs, adding("x"), "403 precondition_failed", "must start from a commit of main"},
		{"agent/theirs", g.base, adding("x"), "403 precondition_failed", "the branch is at " + theirs},
	} {
		d := g.push(bad[0], bad[1], bad[2])
		st.Want(t, bad[3], st.Outcome(d))
		wantContains(t, fmt.Sprint(d.Reasons), bad[4])
	}
	st.Check(t, os.RemoveAll(r.dir))
	st.Want(t, "409 state_unavailable", st.Outcome(g.push("agent/work", g.base, adding("x"))))
}

func TestSSH(t *testing.T) {
	t.Parallel()
	gitea, path := giteatest.Shared(t), filepath.Join(t.TempDir(), "key")
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		prerequisite.Missing(t, "this test needs OpenSSH's client")
	}
	st.Check(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path).Run())
	key, public := string(st.Must(os.ReadFile(path))(t)), string(st.Must(os.ReadFile(path+".pub"))(t))
	repository, main := gitea.Repository(t), object{"branch": "main"}
	trusting := func(host string) *connectortest.Connector {
		return open(t, `{url: "%s/%s.git", ssh: {key: %q, known_hosts: %q}}`, gitea.SSH, repository, strings.ReplaceAll(strings.TrimSpace(key), "\n", "\r\n"), host)
	}
	c := trusting(gitea.KnownHost)
	wantContains(t, summarize(call(t, c, "head", main)), "not_sent: the remote does not allow this")
	gitea.Call(t, "POST", "/user/keys", map[string]any{"title": filepath.Dir(path), "key": public}, nil)
	wantContains(t, summarize(call(t, trusting(strings.Fields(gitea.KnownHost)[0]+" "+public), "head", main)), "not_sent: the remote's host key is not in ssh.known_hosts")
	push := pushOf(t, c, "work", body(t, c, "head", main)["commit"].(string), adding("a"))
	st.Want(t, body(t, c, "push", push)["commit"].(string), gitea.Head(t, repository, "work"))
}
