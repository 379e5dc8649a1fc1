package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/giteatest"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestOnlyThePatchThatPassedIsDelivered(t *testing.T) {
	if out, err := exec.Command("bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/usr/bin/git", "version").CombinedOutput(); err != nil {
		prerequisite.Missing(t, "needs bubblewrap 0.8, user namespaces and /usr/bin/git: %v %s", err, out)
	}
	const repository = "keeper/slug"
	gitea, out := giteatest.Start(t), new(strings.Builder)
	var delivered string
	err := withServer(t.Context(), out, gitea, func(a *agent) error {
		if err := a.work(); err != nil {
			return err
		}
		delivered = gitea.Head(t, repository, "agent/fix-slug")

		// In a second run, main moves ahead of the sandbox's checkout, and someone else pushes to the agent's branch.
		a.run = "again"
		base := a.step("reads", "repo.read", args{"path": "slug.sh"}).Commit
		a.step("tests", "tests.run", args{"patch": fix})
		a.step("prepares on a newer main", "patch.prepare", a.prepareArgs(gitea.Commit(t, repository, "main", "news", "news"), fix))
		prepared := a.step("prepares", "patch.prepare", a.prepareArgs(base, fix)).Commit
		theirs := gitea.Commit(t, repository, "agent/again", "untested", "untested")
		a.step("delivers its own", "gitea.pull.create", a.pullRequestArgs(prepared))
		a.step("delivers theirs", "gitea.pull.create", a.pullRequestArgs(theirs))
		return a.err
	})
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, out)
	}
	rest := out.String()
	for _, want := range []string{
		"Offered: repo.list, repo.read\n", "Offered: repo.list, repo.read, tests.run\n", "FAIL: 'two  words'", "anyway: not_offered",
		"second patch: done", "Offered: patch.prepare, repo", "the tests fail with this patch", "the tests are changed by people",
		"A reviewer approves", "+  tr -s ' ' '-'", "second: verified", "Offered: gitea.pull.create,", "delivers it: verified",
		"newer main: precondition_failed (the sandbox's checkout is not at", "its own: precondition_failed", "theirs: policy_blocked",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, out)
		}
	}

	var pulls []struct{ Head struct{ SHA string } }
	gitea.Call(t, "GET", "/repos/"+repository+"/pulls?state=all", nil, &pulls)
	Want(t, fmt.Sprintf("[{{%s}}]", delivered), pulls)
	_, slug := gitea.Try(t, "GET", "/repos/"+repository+"/raw/slug.sh?ref="+delivered, nil)
	Want(t, "# Prints a title as it stands in a URL.\nprintf '%s\\n' \"$1\" |\n  tr 'A-Z' 'a-z' |\n  tr -s ' ' '-'\n", string(slug))
}
