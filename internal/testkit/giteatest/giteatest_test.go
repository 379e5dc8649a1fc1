package giteatest_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/giteatest"
)

// A commit passes through the repository's hooks, which run Gitea again as its own user.
func TestTakesCommits(t *testing.T) {
	gitea := giteatest.Start(t)
	repository := gitea.Repository(t)
	commit := gitea.Commit(t, repository, "work", "a.txt", "a\n")
	if work, main := gitea.Head(t, repository, "work"), gitea.Head(t, repository, "main"); work != commit || main == commit {
		t.Errorf("after commit %s, work is at %s and main at %s", commit, work, main)
	}
}
