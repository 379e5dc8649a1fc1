package git_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestPushCreatesOneDeterministicCommit(t *testing.T) {
	r := newRepository(t, project)
	c := r.open()
	push := pushOf(t, c, "work", r.base, edit)
	st.Want(t, `{"commit":"","found":false,"head":""}`, summarize(call(t, c, "pushed", push)))
	commit := body(t, c, "push", push)["commit"].(string)
	const who = " Agent <agent@example.com> 1767323045 +0000\n"
	st.Want(t, fmt.Sprint("tree ", push["tree"], "\nparent ", r.base, "\nauthor", who, "committer", who, "\nAdd a file"), r.git("", "cat-file", "commit", "work"))
	st.Want(t, commit+" "+commit, r.tip("work"), body(t, r.open(), "push", push)["commit"])
	r.git("", "fsck", "--strict")

	later := r.commit("work", commit, map[string]string{"x": "x"})
	st.Want(t, fmt.Sprintf(`{"commit":%q,"found":true,"head":%q}`, commit, later), summarize(call(t, r.open(), "pushed", push)))
	st.Want(t, "false false", body(t, c, "pushed", with(push, object{"branch": "main"}))["found"], body(t, c, "pushed", with(push, object{"message": "Other"}))["found"])
	r.git("", "update-ref", "refs/heads/work", r.base)
	st.Want(t, "false", body(t, c, "pushed", push)["found"])
	st.Want(t, commit, body(t, c, "push", with(push, object{"expect": r.base}))["commit"])
}

func TestPushThatIsRefusedChangesNothing(t *testing.T) {
	r := newRepository(t, project)
	c, later := r.open(), r.commit("ahead", r.base, map[string]string{"x": "x"})
	push, before := pushOf(t, c, "work", r.base, edit), r.git("", "for-each-ref")
	for _, bad := range []struct {
		changed object
		want    string
	}{
		{object{"branch": "main"}, "moved: the branch main has moved"}, // it exists, although the push would only add to it
		{object{"branch": "ahead", "expect": r.base}, "moved: "},
		{object{"expect": r.base}, "moved: "},
		{object{"branch": "ahead", "expect": later}, "invalid: the patch is against " + r.base},
		{object{"patch": adding("other")}, "invalid: the patch makes the tree"},
		{object{"branch": "main/x"}, "rejected: the remote rejected the push"},
		{object{"expect": nil}, "not_sent: expect: must be text"},
		{object{"message": " \n"}, "not_sent: message: must not be empty"},
		{object{"author": "A <a@example.com> 0 +0000\nparent x <x>"}, "not_sent: author: "},
		{object{"time": "today"}, "not_sent: time: "},
	} {
		wantContains(t, summarize(call(t, c, "push", with(push, bad.changed))), bad.want)
	}
	st.Want(t, before, r.git("", "for-each-ref"))
}

func TestRemoteRejectsPushIfBranchMovesAtLastMoment(t *testing.T) {
	r := newRepository(t, project)
	backend, theirs := r.backend(), r.commit("theirs", r.base, map[string]string{"x": "x"})
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/git-receive-pack" {
			r.git("", "update-ref", "refs/heads/main", theirs)
		}
		backend.ServeHTTP(w, request)
	}))
	defer target.Close()
	c := open(t, `{url: %q}`, target.URL)
	wantContains(t, summarize(call(t, c, "push", with(pushOf(t, c, "main", r.base, edit), object{"expect": r.base}))), "rejected: ")
	st.Want(t, theirs, r.tip("main"))
}

func TestNoConfiguredHookOrFilterRuns(t *testing.T) {
	r := newRepository(t, map[string]string{"a.txt": project["a.txt"], ".gitattributes": "* filter=f diff=f\n"})
	ran := filepath.Join(t.TempDir(), "ran")
	script := "#!/bin/sh\necho $0 >>" + ran + "\n"
	for _, hook := range []string{"pre-receive", "update", "post-receive", "post-update", "reference-transaction", "pre-push", "post-index-change", "push-to-checkout"} {
		r.write("hooks/"+hook, script)
	}
	settings := fmt.Sprintf(`[core]
hooksPath = %[1]s/hooks
fsmonitor = %[2]s
alternateRefsCommand = %[2]s
[filter "f"]
clean = %[2]s
smudge = %[2]s
[diff "f"]
textconv = %[2]s
command = %[2]s
[uploadpack]
packObjectsHook = %[2]s
[receive]
denyCurrentBranch = updateInstead
`, r.dir, r.write("program", script))
	r.git("", "config", "include.path", r.write("home/.gitconfig", settings))
	r.write("objects/info/alternates", filepath.Join(newRepository(t, project).dir, "objects"))
	for name, value := range map[string]string{
		"HOME": filepath.Join(r.dir, "home"), "GIT_CONFIG_SYSTEM": filepath.Join(r.dir, "home/.gitconfig"),
		"GIT_EXTERNAL_DIFF": filepath.Join(r.dir, "program"), "GIT_TEMPLATE_DIR": r.dir,
	} {
		t.Setenv(name, value)
	}
	c := r.open()
	push := pushOf(t, c, "work", r.base, edit)
	st.Want(t, body(t, c, "push", push)["commit"].(string), r.tip("work"))

	r.git("", "config", "core.bare", "false")
	wantContains(t, summarize(call(t, c, "push", with(push, object{"branch": "main", "expect": r.base}))), "branch is currently checked out")
	r.git("", "config", "hook.mine.command", filepath.Join(r.dir, "program"))
	wantContains(t, summarize(call(t, c, "push", with(push, object{"branch": "other"}))), "rejected: the repository's configuration defines hooks")
	if names, err := os.ReadFile(ran); err == nil {
		t.Fatalf("these ran:\n%s", names)
	}

	r.git("", "push", r.dir, "main:refs/heads/by-hand")
	names := string(st.Must(os.ReadFile(ran))(t))
	wantContains(t, names, "pre-receive")
	wantContains(t, names, "program")
}
