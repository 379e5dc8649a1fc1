package openapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

func giteaDescription(t testing.TB) string {
	reply, err := http.Get(giteatest.Shared(t).URL + "/swagger.v1.json")
	servertest.Check(t, err)
	defer reply.Body.Close()
	return string(servertest.Must(io.ReadAll(reply.Body))(t))
}

func TestReviewedDraftsRunAgainstGitea(t *testing.T) {
	gitea := giteatest.Shared(t)
	drafts := imported(t, giteaDescription(t), openapi.Options{URL: gitea.URL})
	if drafts.Count < 400 {
		t.Errorf("only %d drafts", drafts.Count)
	}
	for _, s := range drafts.Skipped {
		if !strings.Contains(s.Reason.Error(), "sends only JSON and URL-encoded forms") {
			t.Error(s)
		}
	}
	site := servertest.Start(t, server.Config{})
	site.Serve(reviewed(drafts.Release, `gitea\.(issue(Create|Edit)Issue|issueDelete|repoCreateFile|userCurrentPutStar)`),
		"${{ env.GITEA_AUTHORIZATION }}", "token "+gitea.Token)
	repository := gitea.Repository(t)
	owner, repo, _ := strings.Cut(repository, "/")
	run := func(action, more string) string {
		return servertest.Outcome(propose(site, "gitea."+action, `{"owner":%q,"repo":%q%s}`, owner, repo, more))
	}
	listed := func(list string) (all []struct{ Title, State, Name string }) {
		gitea.Call(t, "GET", list, nil, &all)
		return all
	}
	issues := "/repos/" + repository + "/issues?state=all"

	servertest.Want(t, "200 verified [{Leak open }]", run("issueCreateIssue", `,"title":"Leak","body":"It drips."`), listed(issues))
	servertest.Want(t, "200 verified [{Flood closed }]",
		run("issueEditIssue", `,"index":1,"title":"Flood","state":"closed"`), listed(issues))
	servertest.Want(t, "403 precondition_failed", run("issueEditIssue", `,"index":1,"milestone":0`))
	servertest.Want(t, "200 verified []", run("issueDelete", `,"index":1`), listed(issues))
	servertest.Want(t, "200 verified 1", run("userCurrentPutStar", ""), len(listed("/repos/"+repository+"/stargazers")))
	servertest.Want(t, "200 verified [{  a.txt}]", run("repoCreateFile", `,"filepath":"docs/a.txt","content":"aGk="`),
		listed("/repos/"+repository+"/contents/docs"))

	// A draft cannot be called, even though the grant and the rule are both for "*".
	servertest.Want(t, "422 unknown_action 200", run("repoDelete", ""), statusOf(gitea.Try(t, "GET", "/repos/"+repository, nil)))
	servertest.Want(t, "5", len(servertest.Must(site.Agent.Actions(t.Context()))(t).Actions))
	_, err := site.Admin.IssueGrant(t.Context(), api.NewGrant{
		Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"gitea.repoDelete"}}, TTL: api.Duration(servertest.Patience),
	})
	if err == nil || !strings.Contains(err.Error(), "names only drafts") {
		t.Error(err)
	}
}

func TestDraftsDetectVersionChangesInGitea(t *testing.T) {
	gitea := giteatest.Shared(t)
	drafts := imported(t, giteaDescription(t),
		openapi.Options{URL: gitea.URL, Filter: openapi.Filter{Operations: []string{"repoUpdateFile", "repoDeleteBranch"}}})
	site := servertest.Start(t, server.Config{})
	site.Serve(reviewed(drafts.Release, `\S+`), "${{ env.GITEA_AUTHORIZATION }}", "token "+gitea.Token,
		"policy: [", "policy: [{name: ask, actions: gitea.repoDeleteBranch, then: approve}, ")
	repository := gitea.Repository(t)
	owner, repo, _ := strings.Cut(repository, "/")

	var file struct{ SHA, Content string }
	gitea.Call(t, "GET", "/repos/"+repository+"/contents/README.md", nil, &file)
	update := propose(site, "gitea.repoUpdateFile",
		`{"owner":%q,"repo":%q,"filepath":"README.md","sha":%q,"content":"aGk="}`, owner, repo, file.SHA)
	gitea.Call(t, "GET", "/repos/"+repository+"/contents/README.md", nil, &file)
	servertest.Want(t, "200 verified aGk=", servertest.Outcome(update), file.Content)

	deletion := func() *api.Intent {
		return propose(site, "gitea.repoDeleteBranch", `{"owner":%q,"repo":%q,"branch":"old"}`, owner, repo).Intent
	}
	branch := func() int { return statusOf(gitea.Try(t, "GET", "/repos/"+repository+"/branches/old", nil)) }
	gitea.Commit(t, repository, "old", "a.txt", "a")
	stale := deletion()
	gitea.Commit(t, repository, "old", "b.txt", "b")
	_, _ = site.Admin.Approve(t.Context(), stale.ID, api.Opinion{Digest: stale.Digest}) // it may be stopped here, or at the gate
	servertest.Want(t, "stopped 200", servertest.Must(site.Agent.Intent(t.Context(), stale.ID, servertest.Patience))(t).State, branch())
	servertest.Want(t, "verified 404", site.Approve(deletion()).State, branch())
}

func statusOf(status int, _ []byte) int { return status }

func BenchmarkImportGitea(b *testing.B) {
	description := giteaDescription(b)
	for b.Loop() {
		drafts := servertest.Must(openapi.Import(strings.NewReader(description), openapi.Options{}))(b)
		b.ReportMetric(float64(drafts.Count), "drafts")
	}
}
