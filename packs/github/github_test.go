package github_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/forgetest"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(6)
	m.Run()
}

func TestPack(t *testing.T) {
	t.Parallel()
	forgetest.Run(t, startFakeGitHub(t).forge("account-token"))
}

// GitHub's OpenAPI document is too large to keep here. It is api.github.com.json in github/rest-api-description.
func TestPackMatchesAPISpec(t *testing.T) {
	t.Parallel()
	file := os.Getenv("GITHUB_OPENAPI")
	if file == "" {
		t.Skip("set GITHUB_OPENAPI to the file of GitHub's description")
	}
	forgetest.CheckAgainstSpec(t, "v1.yaml", Must(os.ReadFile(file))(t))
}

func start(t *testing.T, token string) (*fakeGitHub, forgetest.Repo) {
	t.Parallel()
	h := startFakeGitHub(t)
	return h, forgetest.Serve(t, h.forge(token)).Repo(t)
}

func TestAppFindsItsOwnComments(t *testing.T) {
	_, r := start(t, "app-token")
	n := r.Issue()
	thread := fmt.Sprint("/issues/", n, "/comments")
	r.InterceptWrite(func(w http.ResponseWriter, sent object, forward func() int) {
		forward()
		r.As(r.Other, "POST", thread, sent)
		w.WriteHeader(http.StatusBadGateway)
	})
	r.Do("comment.create", object{"number": n, "body": "Ours"}, api.Verified)

	n = r.Issue()
	i := r.Do("comment.create", object{"number": n, "body": "Ours"}, api.Verified)
	undo := Must(r.Agent.Compensate(t.Context(), i.ID, 0))(t)
	Want(t, "verified", r.Approve(&undo).State)
	r.Read("comment.list", object{"number": n}, `"comments":[]`)

	unmarked := r.As(r.Own, "POST", fmt.Sprint("/issues/", n, "/comments"), object{"body": "This could be any bot's"})
	r.Blocked("comment.delete", object{"number": n, "id": unmarked["id"]}, "another account's")
}

// An app cannot tell itself from another bot, so only GitHub's answer shows that a close was its own.
func TestAnAppDoesNotClaimABotsClose(t *testing.T) {
	h, r := start(t, "app-token")
	r.Do("issue.close", object{"number": r.Issue()}, api.Verified)

	n := r.Issue()
	r.InterceptWrite(func(w http.ResponseWriter, sent object, _ func() int) {
		h.as("other-app-token")(t, "PATCH", fmt.Sprint("/repos/", r.Name, "/issues/", n), sent, new(object))
		w.WriteHeader(http.StatusBadGateway)
	})
	r.Do("issue.close", object{"number": n}, api.Escalated)
}

func TestUndoingAReopenRestoresTheReason(t *testing.T) {
	_, r := start(t, "account-token")
	n := r.Issue()
	r.As(r.Other, "PATCH", "/issues/1", object{"state": "closed", "state_reason": "not_planned"})
	i := r.Do("issue.reopen", object{"number": n}, api.Verified)
	undo := Must(r.Agent.Compensate(t.Context(), i.ID, 0))(t)
	Want(t, "verified not_planned", r.Approve(&undo).State, r.As(r.Other, "GET", "/issues/1", nil)["state_reason"])
}

func TestThousandsOfIssuesAndComments(t *testing.T) {
	h, r := start(t, "account-token")
	n := r.Issue()
	h.with(r.Name, func(repo *repository) {
		for range 5000 {
			h.serial++
			old := request{repository: repo, github: h, user: accounts["account-token"], sent: object{"title": "Old", "body": "Old"}, Request: &http.Request{}}
			old.open()
			thread(old, repo.topics[0])
		}
	})
	for action, args := range map[string]object{"issue.create": {"title": "Ours"}, "comment.create": {"number": n, "body": "Ours"}} {
		r.InterceptWrite(func(w http.ResponseWriter, _ object, forward func() int) {
			forward()
			w.WriteHeader(http.StatusBadGateway)
		})
		r.Do(action, args, api.Verified)
	}
	h.with(r.Name, func(repo *repository) { Want(t, "5002 5001", len(repo.topics), len(repo.topics[0].comments)) })
}

func TestA403IsBusyOnlyForARateLimit(t *testing.T) {
	_, r := start(t, "account-token")
	for title, c := range map[string]struct {
		header, value, message string
		want                   api.State
	}{
		"primary":   {"X-RateLimit-Remaining", "0", "", api.Verified},
		"told when": {"Retry-After", "0", "", api.Verified},
		"forbidden": {"X-RateLimit-Remaining", "9", "Resource not accessible by personal access token", api.Failed},
	} {
		r.InterceptWrite(func(w http.ResponseWriter, _ object, _ func() int) {
			w.Header().Set(c.header, c.value)
			reply(w, http.StatusForbidden, object{"message": c.message})
		})
		r.Do("issue.create", object{"title": title}, c.want)
	}
	Want(t, "2", strings.Count(r.Read("issue.list", nil), "title"))
}

func TestWhatCannotBeMerged(t *testing.T) {
	h, r := start(t, "account-token")
	sha := r.Commit(t, r.Name, "draft", "a.txt", "a\n")
	r.Do("pull.create", object{"head": "draft", "base": "main", "title": "Ours", "draft": true}, api.Verified)
	r.Blocked("pull.merge", object{"number": 1, "sha": sha, "base": "main"}, "is a draft")

	args := r.Pull("clash")
	h.with(r.Name, func(repo *repository) { repo.topics[1].conflicts = true })
	r.Blocked("pull.merge", args, "has conflicts")

	args = r.Pull("large")
	for n := range 300 {
		args["sha"] = r.Commit(t, r.Name, "large", fmt.Sprint(n), "a\n")
	}
	r.Blocked("pull.merge", args, "no whole diff")
}

func TestReadsThatOnlyGitHubHas(t *testing.T) {
	h, r := start(t, "account-token")
	sha := r.Commit(t, r.Name, "main", "large.txt", strings.Repeat("a", 1<<20+1))
	r.Read("file.get", object{"path": "large.txt"}, `"content":null`)
	h.with(r.Name, func(repo *repository) {
		for range 31 {
			repo.commits[sha].checks = append(repo.commits[sha].checks, object{"name": "tests", "status": "completed", "conclusion": "success", "html_url": nil})
		}
	})
	r.Read("check.list", object{"sha": sha}, `"conclusion":"success"`, `"next_page":2`)
}

func TestAnUndoLeavesALaterCloseAlone(t *testing.T) {
	_, r := start(t, "account-token")
	i := r.Do("issue.close", object{"number": r.Issue(), "reason": "not_planned"}, api.Verified)
	Want(t, "not_planned", r.As(r.Other, "GET", "/issues/1", nil)["state_reason"])
	r.As(r.Other, "PATCH", "/issues/1", object{"state": "open"})
	r.As(r.Other, "PATCH", "/issues/1", object{"state": "closed"})
	_, err := r.Agent.Compensate(t.Context(), i.ID, 0)
	if err == nil || !strings.Contains(err.Error(), "closed_at") {
		t.Errorf("the undo gives %v", err)
	}
}
