package forgetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

func reading(t *testing.T, s *Site) {
	r := s.Repo(t)
	r.Read("repository.get", nil, `"default_branch":"main"`, `"name":"`+r.Name+`"`)
	r.Read("issue.list", nil, `{"issues":[]}`)

	sha := s.Commit(t, r.Name, "agent/docs", "docs/a #1.json", `{"é": 1.0}`)
	r.Read("branch.get", Object{"branch": "agent/docs"}, `"sha":"`+sha+`"`)
	r.Read("file.get", nil, `"type":"dir"`, `"path":"README.md"`)
	r.Read("file.get", Object{"path": "docs/", "ref": sha}, `"path":"docs/a #1.json"`)
	r.Read("file.get", Object{"path": "./docs//a #1.json", "ref": "agent/docs"}, `"content":"{\"é\": 1.0}"`, `"type":"file"`)
	r.Read("file.get", Object{"path": "docs/a #1.json", "ref": sha, "encoding": "base64"}, `"content":"eyLDqSI6IDEuMH0="`)

	r.Read("status.list", Object{"sha": sha}, `{"statuses":[]}`)
	r.As(r.Other, "POST", "/statuses/"+sha, Object{"context": "tests", "state": "failure"})
	r.Read("status.list", Object{"sha": sha}, `"context":"tests"`, `"state":"failure"`)

	issue, pull := r.Issue(), r.Pull("work")
	ofIssue, ofPull := Object{"number": issue}, Object{"number": pull["number"]}
	r.As(r.Other, "POST", at("issues", issue, "/comments"), Object{"body": "First"})
	r.Read("issue.get", ofIssue, `"body":"Their words"`, `"kind":"issue"`, `"comments":1`)
	r.Read("comment.list", ofIssue, `"body":"First"`)
	r.Read("comment.list", with(ofIssue, "since", "2999-01-01T00:00:00Z"), `"comments":[]`)
	r.Blocked("issue.get", Object{"number": 99}, "#99 that this token can see")
	r.Read("pull.list", nil, `"head":"`, `work"`, `"state":"open"`)
	r.Read("pull.get", ofPull, fmt.Sprintf(`"sha":%q`, pull["sha"]), `"base":"main"`)
	r.Read("pull.diff", ofPull, `+a line of work.txt\n`)
	review := r.As(r.Own, "POST", at("pulls", pull["number"], "/reviews"), Object{
		"event": "COMMENT", "body": "One thing", "comments": []Object{{"path": "work.txt", "body": "Why?", "new_position": 1}},
	})
	r.Read("review.list", ofPull, `"body":"One thing"`)
	r.Read("review.comments", with(ofPull, "id", review["id"]), `"body":"Why?"`, `"path":"work.txt"`)

	for range 30 {
		r.Issue()
	}
	r.Read("issue.list", nil, `"next_page":2`)
	last := r.Read("issue.list", Object{"page": 2}, `"number":1,`)
	servertest.Want(t, "false false", strings.Contains(last, `"number":2,`), strings.Contains(last, "next_page"))

	// With SinceLastRead, a change is refused if its target has changed since the agent read it.
	owner, repo, _ := strings.Cut(r.Name, "/")
	r.As(r.Other, "PATCH", at("issues", issue), Object{"body": "Other words"})
	d := s.Propose(api.Proposal{
		Action: s.Pack + ".issue.close", SinceLastRead: true, Args: fmt.Appendf(nil, `{"owner":%q,"repo":%q,"number":%v}`, owner, repo, issue),
	}, 0)
	servertest.Want(t, "409 state_changed", servertest.Outcome(d))
}
