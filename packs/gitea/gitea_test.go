package gitea_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/forgetest"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

type object = forgetest.Object

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	giteatest.Main(m)
}

// forge returns a real Gitea. The connector's account is not an admin, and its token has the documented scopes.
func forge(t *testing.T) forgetest.Forge {
	owner := giteatest.Shared(t)
	account := owner.User(t, "write:issue", "write:repository", "read:user")
	return forgetest.Forge{
		Pack: "gitea", URL: owner.URL + "/api/v1", Token: account.Token,
		Own: account.Call, Other: owner.Call, Commit: owner.Commit, Head: owner.Head,
		Page: 20, Methods: []string{"merge", "squash", "rebase", "rebase-merge", "fast-forward-only"},
		Merge: func(t testing.TB, name string, number any) {
			status := http.StatusMethodNotAllowed // while Gitea checks for conflicts
			for status == http.StatusMethodNotAllowed && t.Context().Err() == nil {
				status, _ = owner.Try(t, "POST", fmt.Sprintf("/repos/%s/pulls/%v/merge", name, number), object{"Do": "merge"})
				time.Sleep(forgetest.RetryDelay)
			}
			Want(t, "200", status)
		},
		Repository: func(t testing.TB) string {
			name := owner.Repository(t)
			owner.Call(t, "PUT", "/repos/"+name+"/collaborators/"+account.Login, object{"permission": "write"}, nil)
			return name
		},
	}
}

func TestPack(t *testing.T) {
	t.Parallel()
	forgetest.Run(t, forge(t))
}

func TestPackMatchesAPISpec(t *testing.T) {
	answer, err := http.Get(giteatest.Shared(t).URL + "/swagger.v1.json")
	Check(t, err)
	defer answer.Body.Close()
	forgetest.CheckAgainstSpec(t, "v1.yaml", Must(io.ReadAll(answer.Body))(t))
}

func start(t *testing.T) forgetest.Repo {
	t.Parallel()
	return forgetest.Serve(t, forge(t)).Repo(t)
}

func TestFromAFork(t *testing.T) {
	r := start(t)
	fork := r.As(r.Own, "POST", "/forks", object{})["full_name"].(string)
	r.Commit(t, fork, "work", "a.txt", "a\n")
	sha := r.Commit(t, fork, "work", "b.txt", "b\n")
	r.Commit(t, r.Name, "main", "newer.txt", "newer than the branch\n")
	owner, _, _ := strings.Cut(fork, "/")
	r.Do("pull.create", object{"head": strings.ToUpper(owner) + ":work", "base": "main", "title": "Ours", "sha": sha}, api.Verified)

	r.As(r.Other, "POST", "/statuses/"+sha, object{"context": "tests", "state": "failure"})
	merge := object{"number": 1, "sha": sha, "base": "main"}
	r.Blocked("pull.merge", merge, "green-only")
	r.As(r.Other, "POST", "/statuses/"+sha, object{"context": "tests", "state": "success"})

	r.As(r.Other, "PATCH", "", object{"has_pull_requests": true, "default_delete_branch_after_merge": true})
	r.Do("pull.merge", merge, api.Verified)
	r.Read("file.get", object{"path": "b.txt"}, `"content":"b\n"`)
}

func TestWhatCannotBeMerged(t *testing.T) {
	r := start(t)
	args := r.Pull("work")
	r.As(r.Other, "POST", "/branch_protections", object{"rule_name": "main", "required_approvals": 1})
	main := r.Head(t, r.Name, "main")
	attempts := r.Do("pull.merge", args, api.Failed).Attempts
	last := attempts[len(attempts)-1]
	Want(t, "refused true", last.Outcome, strings.Contains(last.Detail, "enough approvals"))

	r.As(r.Other, "PATCH", "/pulls/1", object{"title": "WIP: Theirs"})
	r.Blocked("pull.merge", args, "work in progress")
	Want(t, main, r.Head(t, r.Name, "main"))
}

// Gitea gives timeline events ids from the same sequence as comments, and deletes review comments by the same route.
func TestOnlyACommentIsDeleted(t *testing.T) {
	r := start(t)
	n := r.Issue()
	r.Do("issue.close", object{"number": n}, api.Verified)
	var events []struct{ ID int }
	r.Own(t, "GET", "/repos/"+r.Name+"/issues/1/timeline", nil, &events)
	r.Blocked("comment.delete", object{"number": n, "id": events[0].ID}, "there is no comment")

	n = r.Pull("work")["number"]
	id := r.As(r.Own, "POST", "/issues/2/comments", object{"body": "On a pull request"})["id"]
	r.Do("comment.delete", object{"number": n, "id": id}, api.Verified)
	r.Read("comment.list", object{"number": n}, `"comments":[]`)
}
