package packs_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func github(t *testing.T, takesHeadSHA bool, edits ...string) (*site, *fakeGitHub) {
	t.Parallel()
	h := newFakeGitHub()
	return serve(t, "github", fakeGitHubMCP{h, takesHeadSHA}.upstream(t), "", edits...), h
}

// app returns the arguments of a call about octo/app. It changes the name's case, to test that the pack normalizes it.
func app(pairs ...any) object {
	args := object{"owner": "Octo", "repo": "App"}
	for i := 0; i < len(pairs); i += 2 {
		args[pairs[i].(string)] = pairs[i+1]
	}
	return args
}

func (h *fakeGitHub) branch(name string) string {
	h.must("create branch", object{"branch": name})
	return name
}

func (h *fakeGitHub) commit(branch, path, content string) {
	h.must("create/update file", object{"branch": branch, "path": path, "content": content, "message": "Theirs"})
}

func (h *fakeGitHub) pull(branch string) any {
	return h.must("create pull request", object{"title": "Theirs", "head": h.branch(branch), "base": "main"})["number"]
}

func (h *fakeGitHub) issue() any {
	return h.must("create issue", object{"title": "Theirs", "body": "old"})["number"]
}

func (h *fakeGitHub) field(topic any, name string) string {
	return fmt.Sprint(h.must("get issue", object{"issue_number": topic})[name])
}

// A change is one kind of write. Each test makes it on new objects, identified by a name.
type change struct {
	tool, step string
	// prepare returns the arguments, a function that reads the effect from the fake, and a function that changes the
	// target as someone else might after the review.
	prepare       func(h *fakeGitHub, name string) (args object, ledger func() string, interfere func())
	before, after string
}

func onBranch(path string, more ...any) func(*fakeGitHub, string) (object, func() string, func()) {
	return func(h *fakeGitHub, name string) (object, func() string, func()) {
		args := app(append([]any{"branch", h.branch(name), "message", `Say "hello" & go`}, more...)...)
		return args, func() string { return h.file(name, path) }, func() { h.commit(name, path, "theirs") }
	}
}

var changes = map[string]change{
	"merge": {"merge_pull_request", "merge pull request", func(h *fakeGitHub, name string) (object, func() string, func()) {
		n := h.pull(name)
		return app("pullNumber", n, "merge_method", "squash"), func() string { return h.field(n, "merged") }, func() { h.commit(name, "x", "unreviewed") }
	}, "false", "true"},
	"open a pull request": {"create_pull_request", "create pull request", func(h *fakeGitHub, name string) (object, func() string, func()) {
		args := app("title", "It's "+name, "head", h.branch(name), "base", "main")
		return args, func() string { return fmt.Sprint(h.count("It's " + name)) }, func() { h.must("create pull request", object{"title": "", "head": name, "base": "main"}) }
	}, "0", "1"},
	"update a pull request": {"update_pull_request", "update pull request", func(h *fakeGitHub, name string) (object, func() string, func()) {
		n := h.pull(name)
		return app("pullNumber", n, "title", "A & B"), func() string { return h.field(n, "title") },
			func() { h.must("update pull request", object{"pullNumber": n, "body": "theirs"}) }
	}, "Theirs", "A & B"},
	"open an issue": {"issue_write", "create issue", func(h *fakeGitHub, name string) (object, func() string, func()) {
		h.must("create issue", object{"title": "It's " + name, "body": name}) // an earlier one, just like ours
		return app("method", "create", "title", "It's "+name, "body", name), func() string { return fmt.Sprint(h.count(name)) },
			func() { h.must("create issue", object{"title": "It's " + name}) }
	}, "1", "2"},
	"update an issue": {"issue_write", "update issue", func(h *fakeGitHub, _ string) (object, func() string, func()) {
		n := h.issue()
		return app("method", "update", "issue_number", n, "body", "it's new", "labels", []string{"bug"}), func() string { return h.field(n, "body") },
			func() { h.must("update issue", object{"issue_number": n, "title": "Renamed"}) }
	}, "old", "it's new"},
	"comment": {"add_issue_comment", "create comment", func(h *fakeGitHub, name string) (object, func() string, func()) {
		args := app("issue_number", h.issue(), "body", `"Fine" by `+name)
		for range 199 { // ours starts a page
			h.must("create comment", object{"issue_number": args["issue_number"], "body": "+1"})
		}
		h.must("create comment", args) // an earlier one, just like ours
		return args, func() string { return fmt.Sprint(h.count(text(args["body"]))) }, func() { h.must("create comment", args) }
	}, "1", "2"},
	"branch": {"create_branch", "create branch", func(h *fakeGitHub, name string) (object, func() string, func()) {
		return app("branch", name), func() string { return h.file(name, "README") }, func() { h.branch(name) }
	}, "(no branch)", "hello\n@1"},
	"create a file": {"create_or_update_file", "create/update file", onBranch("new.txt", "path", "/new.txt", "content", "<new>"), "(missing)@1", "<new>@2"},
	"update a file": {"create_or_update_file", "create/update file", onBranch("README", "path", "README", "content", "new", "sha", blob("hello\n")), "hello\n@1", "new@2"},
	"delete a file": {"delete_file", "update reference", onBranch("README", "path", "README"), "hello\n@1", "(missing)@2"},
	"push":          {"push_files", "update reference", onBranch("a", "files", []object{{"path": "a", "content": "new"}}), "(missing)@1", "new@2"},
}

func TestGitHubWrites(t *testing.T) {
	s, h := github(t, false)
	serial := 0
	for title, c := range changes {
		try := func(what string, test func(s *site, args object, interfere func()) (ledger string)) {
			s.run(title+"/"+what, func(s *site) {
				serial++
				args, ledger, interfere := c.prepare(h, fmt.Sprint("work/", serial))
				afterInterference := ""
				if want := test(s, args, func() { interfere(); afterInterference = ledger() }); afterInterference == "" {
					Want(s, want, ledger())
				} else {
					Want(s, afterInterference, ledger())
				}
			})
		}
		try("refused, and then verified", func(s *site, args object, _ func()) string {
			for words, f := range map[string]fault{
				"403 Forbidden": {status: 403, message: "Forbidden"}, "Validation Failed": {status: 422, message: "Validation Failed"},
			} {
				h.fail(c.step, f)
				s.approveAndWant(s.pending(c.tool, args), api.Failed, "target_refused", words)
			}
			s.approveAndWant(s.pending(c.tool, args), api.Verified)
			return c.after
		})
		try("changed after review", func(s *site, args object, interfere func()) string {
			i := s.pending(c.tool, args)
			interfere()
			s.approveAndWant(i, api.Stopped, "state_changed")
			return ""
		})
		try("a 502 after the effect", func(s *site, args object, _ func()) string {
			h.fail(c.step, fault{status: 502, message: "Server Error: 404 ", late: true})
			Want(s, "in_doubt", s.approveAndWant(s.pending(c.tool, args), api.Verified).Attempts[0].Outcome)
			return c.after
		})
		try("a 502 instead of it", func(s *site, args object, _ func()) string {
			h.fail(c.step, fault{status: 502, message: "Validation Failed"})
			s.approveAndWantDoubt(s.pending(c.tool, args))
			return c.before
		})
	}
}

func TestGitHubMerges(t *testing.T) {
	// A rule that allows is not enough for a merge.
	s, h := github(t, false, "then: approve\n    approvers:\n      self: true", "then: allow")
	s.run("it needs a person, and is bound to the head that was read", func(s *site) {
		Want(s, "200 verified", Outcome(s.propose("create_branch", app("branch", "unasked"))))
		n := h.pull("topic")
		show := func(method string) int {
			_, calls := s.callRead("pull_request_read", app("method", method, "pullNumber", n))
			return calls
		}
		Want(s, "2", show("get_diff"))
		h.commit("topic", "x", "unread")
		Want(s, "1", show("get_reviews"))
		s.wantRefused("merge_pull_request", app("pullNumber", n), "409 state_changed", "pull.head")
		Want(s, "1", show("get"))
		i := s.pending("merge_pull_request", object{"owner": "OCTO", "repo": "app", "pullNumber": n})
		Want(s, fmt.Sprint("github:octo/app/pull/", n, " false"), i.Resource, h.field(n, "merged"))
		s.wantContains(i.Summary, text(h.must("get commit", object{"sha": "topic"})["sha"]))
	})
	s.run("what cannot be merged is refused at once", func(s *site) {
		n := h.pull("done")
		h.must("merge pull request", object{"pullNumber": n})
		s.wantRefused("merge_pull_request", app("pullNumber", n), "403 precondition_failed", "is merged")
		s.wantRefused("merge_pull_request", app("pullNumber", 999), "403 precondition_failed", "404 Not Found")
		h.fail("get pull request", fault{status: 503})
		s.wantRefused("merge_pull_request", app("pullNumber", n), "409 state_unavailable", "503")
	})
	s.run("a head that moves after the gate is noticed, and no more", func(s *site) {
		n := h.pull("late")
		s.injectFault("merge_pull_request", 0, func() { h.commit("late", "x", "unreviewed") })
		s.approveAndWant(s.pending("merge_pull_request", app("pullNumber", n)), api.Escalated, "evidence_disagrees")
		Want(s, "true", h.field(n, "merged"))
	})
}

func TestGitHubServerThatTakesTheHead(t *testing.T) {
	s, h := github(t, true)
	s.run("a head that moves after the gate is not merged", func(s *site) {
		n := h.pull("late")
		s.wantRefused("merge_pull_request", app("pullNumber", n, "expectedHeadSha", "abc"), "403 precondition_failed", "not expectedHeadSha")
		s.injectFault("merge_pull_request", 0, func() { h.commit("late", "x", "unreviewed") })
		s.approveAndWant(s.pending("merge_pull_request", app("pullNumber", n)), api.Failed, "409 Head branch was modified")
		Want(s, "false", h.field(n, "merged"))
	})
}

func TestGitHubReadbacks(t *testing.T) {
	s, h := github(t, false)
	// This counts calls, so it comes before any intent is left polling.
	s.run("a file is bound to its last read", func(s *site) {
		where := app("path", "README", "ref", "refs/heads/"+h.branch("read"))
		said, calls := s.callRead("get_file_contents", where)
		s.wantContains(fmt.Sprint(calls, " call: ", said), "1 call", `hello\n`)
		h.commit("read", "README", "theirs\n")
		args := app("branch", "read", "path", "README", "message", "Change")
		s.wantRefused("delete_file", args, "409 state_changed", "file.sha")
		s.callRead("get_file_contents", where)
		args["content"] = "ours\n"
		s.approveAndWant(s.pending("create_or_update_file", args), api.Failed, "File already exists")
		args["sha"] = blob("hello\n")
		s.approveAndWant(s.pending("create_or_update_file", args), api.Failed, "SHA mismatch")
		args["sha"] = blob("theirs\n")
		i := s.pending("create_or_update_file", args)
		s.wantContains(s.diff(i), "-theirs\n+ours\n")
		s.approveAndWant(i, api.Verified)
		Want(s, "ours\n@3", h.file("read", "README"))
	})
	invalid := fault{status: 422, message: "Validation Failed"}
	s.run("a pull request without its reviewers", func(s *site) {
		h.fail("request reviewers", invalid)
		s.approveAndWant(s.pending("create_pull_request", app("title", "Half", "head", h.branch("half"), "base", "main", "reviewers", []string{"nobody"})), api.Escalated)
		Want(s, "1", h.count("Half"))
	})
	s.run("reviewers are asked in a call of their own", func(s *site) {
		n := h.pull("review")
		s.wantRefused("update_pull_request", app("pullNumber", n, "title", "New", "reviewers", []string{"ann"}), "403 precondition_failed", "of their own")
		h.fail("request reviewers", fault{status: 422, message: "Reviews may only be requested from collaborators."})
		s.approveAndWant(s.pending("update_pull_request", app("pullNumber", n, "reviewers", []string{"nobody"})), api.Failed, "collaborators")
		s.approveAndWant(s.pending("update_pull_request", app("pullNumber", n, "reviewers", []string{"ann"})), api.Verified)
		Want(s, "Theirs [ann]", h.field(n, "title"), h.field(n, "requested_reviewers"))
	})
	s.run("a reaction without its comment", func(s *site) {
		args := app("issue_number", h.issue(), "body", "Both", "reaction", "eyes")
		s.wantRefused("add_issue_comment", args, "403 precondition_failed", "add_issue_comment_unverified")
		s.approveAndWant(s.pending("add_issue_comment_unverified", args), api.Reported)
		h.fail("create comment", invalid)
		s.approveAndWant(s.pending("add_issue_comment_unverified", args), api.Escalated)
		Want(s, "1", h.count("Both"))
	})
	s.run("what no tool shows is never verified", func(s *site) {
		for tool, args := range map[string]object{
			"issue_write":         app("method", "update", "issue_number", h.issue(), "milestone", 3),
			"update_pull_request": app("pullNumber", h.pull("team"), "reviewers", []string{"octo/core"}),
		} {
			s.wantRefused(tool, args, "403 precondition_failed", tool+"_unverified")
			s.approveAndWant(s.pending(tool+"_unverified", args), api.Reported)
		}
	})
	s.run("an assignee that GitHub drops is not verified", func(s *site) {
		s.approveAndWant(s.pending("issue_write", app("method", "create", "title", "Assigned", "assignees", []string{"ann"})), api.Escalated)
		Want(s, "1", h.count("Assigned"))
	})
	s.run("the same change by another account is not ours", func(s *site) {
		commented, closed, pull := h.issue(), h.issue(), h.pull("closed")
		for _, c := range []struct {
			tool, step string
			args       object
		}{
			{"add_issue_comment", "create comment", app("issue_number", commented, "body", "LGTM")},
			{"issue_write", "update issue", app("method", "update", "issue_number", closed, "state", "closed")},
			{"merge_pull_request", "merge pull request", app("pullNumber", h.pull("merged"))},
			{"issue_write", "create issue", app("method", "create", "title", "Twins")},
			{"update_pull_request", "update pull request", app("pullNumber", pull, "state", "closed")},
		} {
			theirs := maps.Clone(c.args)
			theirs["as"] = "bob"
			s.injectFault(c.tool, requestLost, func() { h.must(c.step, theirs) })
			s.approveAndWant(s.pending(c.tool, c.args), api.Escalated, "evidence_disagrees")
		}
	})
	s.run("a text that is not UTF-8 is not written back damaged", func(s *site) {
		h.commit(h.branch("latin"), "menu", "caf\xe9 1")
		args := app("branch", "latin", "path", "menu", "message", "Raise", "content", "caf\ufffd 2", "sha", blob("caf\xe9 1"))
		s.wantRefused("create_or_update_file", args, "403 precondition_failed", "UTF-8")
	})
	s.run("a new branch without its commit", func(s *site) {
		files := []object{{"path": "a", "content": "new"}}
		h.fail("update reference", fault{status: 422, message: "Repository rule violations found"})
		s.approveAndWant(s.pending("push_files", app("branch", "bare", "message", "Start", "files", files)), api.Escalated)
		s.injectFault("push_files", replyLost, nil)
		s.approveAndWant(s.pending("push_files", app("branch", "whole", "message", "Start", "files", files)), api.Verified)
		Want(s, "(missing)@1 new@2", h.file("bare", "a"), h.file("whole", "a"))
	})
	s.run("text that the server does not show as it is", func(s *site) {
		const body = "<details>hidden</details>"
		n := h.issue()
		s.approveAndWant(s.pending("issue_write", app("method", "update", "issue_number", n, "body", body)), api.Verified)
		s.approveAndWant(s.pending("add_issue_comment", app("issue_number", n, "body", body)), api.Verified)
		s.injectFault("add_issue_comment", replyLost, nil)
		s.approveAndWant(s.pending("add_issue_comment", app("issue_number", n, "body", body)), api.Escalated)
		Want(s, "3", h.count(body))
	})
	s.run("another's comment is not ours", func(s *site) {
		n := h.issue()
		s.injectFault("add_issue_comment", requestLost, func() { h.must("create comment", object{"issue_number": n, "body": "Other"}) })
		s.approveAndWantDoubt(s.pending("add_issue_comment", app("issue_number", n, "body", "Ours")))
		Want(s, "0", h.count("Ours"))
	})
	s.run("what is not there", func(s *site) {
		s.wantRefused("delete_file", app("branch", "main", "path", "new.txt", "message", "Drop"), "403 precondition_failed", "no file new.txt")
		s.wantRefused("create_or_update_file", app("branch", "main", "path", "a", "content", "a", "message", "Add", "sha", blob("")), "403 precondition_failed", "leave out sha")
		s.wantRefused("add_issue_comment", app("issue_number", 999, "body", "Hello"), "403 precondition_failed", "404 Not Found")
		s.wantRefused("issue_write", app("method", "update", "issue_number", 999, "state", "closed"), "403 precondition_failed", "404 Not Found")
		s.wantRefused("create_branch", app("branch", "b", "from_branch", "none"), "403 precondition_failed", "No commit found")
		s.approveAndWant(s.pending("create_or_update_file", app("branch", "none", "path", "a", "content", "a", "message", "Add")), api.Failed, "404 Not Found")
	})
	s.run("a file that could not be fetched is not deleted", func(s *site) {
		h.fail("get contents", fault{status: 502})
		s.wantRefused("delete_file", app("branch", "main", "path", "README", "message", "Drop"), "409 state_unavailable", "potential matches")
		s.injectFault("delete_file", requestLost, func() { h.fail("get contents", fault{status: 502}) })
		s.approveAndWantDoubt(s.pending("delete_file", app("branch", h.branch("flaky"), "path", "README", "message", "Drop")))
		Want(s, "hello\n@1", h.file("flaky", "README"))
	})
	s.run("a tool with no readback", func(s *site) {
		args := app("issue_number", h.issue(), "content", "eyes")
		h.fail("add reaction to issue", fault{status: 404, message: "Not Found"})
		s.approveAndWant(s.pending("add_issue_reaction", args), api.Failed, "404 Not Found")
		s.approveAndWant(s.pending("add_issue_reaction", args), api.Reported)
		h.fail("add reaction to issue", fault{status: 500})
		s.approveAndWant(s.pending("add_issue_reaction", args), api.Escalated)
	})
	s.run("a rate limit", func(s *site) {
		h.fail("create issue", fault{status: 429, message: "API rate limit exceeded"})
		s.approveAndWant(s.pending("issue_write", app("method", "create", "title", "Limited")), api.Failed, "rate limit")
		Want(s, "0", h.count("Limited"))
	})
}
