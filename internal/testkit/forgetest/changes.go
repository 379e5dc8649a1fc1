package forgetest

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// agentText is the body of everything that the agent writes. Its characters need escaping in JSON and HTML.
const agentText = "Say \"hello\" & <b>go</b>,\r\nnaïvely 🙂"

// A change is one action that writes, with the forge's record of it before and after.
type change struct {
	action, before, after string
	// prepare sets up the repository. It returns the action's arguments, a function that reads the forge's record, and
	// a function that changes the target as someone else might after the approval.
	prepare func(r Repo) (args Object, record func() any, move func())
}

var changes = []change{
	{"issue.create", "0", "1", func(r Repo) (Object, func() any, func()) {
		r.As(r.Other, "PATCH", "", Object{"private": true})
		return Object{"title": "Ours", "body": agentText},
			func() any { return r.count("/issues") },
			func() { r.As(r.Other, "PATCH", "", Object{"private": false}) }
	}},
	{"comment.create", "0", "1", func(r Repo) (Object, func() any, func()) {
		n := r.Issue()
		return Object{"number": n, "body": agentText},
			func() any { return r.count(at("issues", n, "/comments")) },
			func() { r.As(r.Other, "PATCH", at("issues", n), Object{"state": "closed"}) }
	}},
	{"pull.create", "0", "1", func(r Repo) (Object, func() any, func()) {
		r.push("agent/Fix#1", "a.txt")
		return Object{"head": "agent/Fix#1", "base": "main", "title": "Ours", "body": agentText},
			func() any { return r.count("/pulls?state=open") },
			func() { r.push("agent/Fix#1", "b.txt") }
	}},
	{"comment.delete", "1", "0", func(r Repo) (Object, func() any, func()) {
		n := r.Issue()
		id := r.As(r.Own, "POST", at("issues", n, "/comments"), Object{"body": agentText})["id"]
		return Object{"number": n, "id": id},
			func() any { return r.count(at("issues", n, "/comments")) },
			func() {
				r.As(r.Other, "PATCH", fmt.Sprintf("/issues/comments/%.0f", id), Object{"body": agentText + " More."})
			}
	}},
	{"issue.close", "open", "closed", prepareStateChange("issues", "open")},
	{"issue.reopen", "closed", "open", prepareStateChange("issues", "closed")},
	{"pull.close", "open", "closed", prepareStateChange("pulls", "open")},
	{"pull.reopen", "closed", "open", prepareStateChange("pulls", "closed")},
	{"pull.merge", "false", "true", func(r Repo) (Object, func() any, func()) {
		args := r.Pull("work")
		return args, func() any { return r.merged(args) }, func() { r.push("work", "unreviewed.txt") }
	}},
}

// creations are the changes that put a hidden marker in the text, by which a readback finds them.
var creations = changes[:3]

func prepareStateChange(kind, from string) func(Repo) (Object, func() any, func()) {
	return func(r Repo) (Object, func() any, func()) {
		var n any
		if kind == "pulls" {
			n = r.Pull("work")["number"]
		} else {
			n = r.Issue()
		}
		r.As(r.Other, "PATCH", at("issues", n), Object{"state": from})
		return Object{"number": n},
			func() any { return r.As(r.Other, "GET", at(kind, n), nil)["state"] },
			func() { r.As(r.Other, "PATCH", at("issues", n), Object{"title": "Something else"}) }
	}
}

func each(t *testing.T, s *Site, all []change, test func(t *testing.T, r Repo, c change)) {
	for _, c := range all {
		t.Run(c.action, func(t *testing.T) { test(t, s.Repo(t), c) })
	}
}

func lostReply(t *testing.T, s *Site) {
	each(t, s, changes, func(t *testing.T, r Repo, c change) {
		args, record, _ := c.prepare(r)
		cuts, writes := s.wire.Cuts(), s.writes.Load()
		s.wire.CutAfter(map[bool]string{false: "Content-Type:", true: "DELETE /"}[c.action == "comment.delete"])
		i := r.Do(c.action, args, api.Verified)
		servertest.Want(t, "unanswered 1 1 "+c.after, i.Attempts[0].Delivery, s.wire.Cuts()-cuts, s.writes.Load()-writes, record())

		args["owner"], args["repo"], _ = strings.Cut(r.Name, "/")
		again := r.Ask(c.action, args)
		servertest.Want(t, "200 verified true 1", servertest.Outcome(again), again.Duplicate, s.writes.Load()-writes)
	})
}

func movedTarget(t *testing.T, s *Site) {
	each(t, s, changes, func(t *testing.T, r Repo, c change) {
		args, record, move := c.prepare(r)
		r.stoppedBy(c.action, args, move)
		servertest.Want(t, c.before, record())
	})
}

// stoppedBy calls move between the approval and the gate, and checks that the intent is stopped with nothing sent.
func (r Repo) stoppedBy(action string, args Object, move func()) {
	r.t.Helper()
	ctx, i, writes := r.t.Context(), r.waiting(action, args), r.writes.Load()
	servertest.Must(r.Admin.Halt(ctx, api.HaltRequest{}))(r.t)
	servertest.Must(r.Admin.Approve(ctx, i.ID, api.Opinion{Digest: i.Digest}))(r.t)
	move()
	servertest.Must(r.Admin.Resume(ctx, api.HaltRequest{}))(r.t)
	stopped := r.wantState(servertest.Must(r.Agent.Intent(ctx, i.ID, servertest.Patience))(r.t), api.Stopped)
	if !strings.Contains(fmt.Sprint(stopped.Reasons), string(api.StateChanged)) || r.writes.Load() != writes {
		r.t.Errorf("%d writes were sent, and it was stopped for %v", r.writes.Load()-writes, stopped.Reasons)
	}
}

// imitate creates the same kind of object as c does, with the given body, directly at the forge.
func (r Repo) imitate(call Call, c change, args Object, body any) {
	r.t.Helper()
	switch c.action {
	case "issue.create":
		r.As(call, "POST", "/issues", Object{"title": args["title"], "body": body})
	case "comment.create":
		r.As(call, "POST", at("issues", args["number"], "/comments"), Object{"body": body})
	default:
		branch := fmt.Sprint("copy", r.writes.Add(1))
		r.push(branch, "copy.txt")
		r.As(call, "POST", "/pulls", Object{"title": args["title"], "body": body, "head": branch, "base": "main"})
	}
}

// copiedMarker delays a write while others copy its marker. The readback must match only the real write.
func copiedMarker(t *testing.T, s *Site) {
	each(t, s, creations, func(t *testing.T, r Repo, c change) {
		args, _, _ := c.prepare(r)
		held := make(chan Object, 1)
		s.InterceptWrite(func(w http.ResponseWriter, sent Object, _ func() int) {
			held <- sent
			w.WriteHeader(http.StatusBadGateway)
		})
		i := r.waiting(c.action, args)
		servertest.Must(s.Admin.Approve(t.Context(), i.ID, api.Opinion{Digest: i.Digest}))(t)
		sent := servertest.Receive(t, held)
		body := sent["body"].(string)
		r.imitate(r.Other, c, args, body)
		r.imitate(r.Own, c, args, "> "+strings.ReplaceAll(body, "\n", "\n> "))
		r.imitate(r.Own, c, args, body+"\n\n<!-- doorsill:that-of-a-later-intent -->")
		r.wantState(r.readBack(i), api.Unknown)

		sent["body"] = body + "\n\nA bot has added this."
		path := map[string]string{"issue.create": "/issues", "pull.create": "/pulls", "comment.create": at("issues", args["number"], "/comments")}
		ours := r.As(r.Own, "POST", path[c.action], sent)
		servertest.Want(t, fmt.Sprint(ours["html_url"]), r.result(r.wantState(r.readBack(i), api.Verified), "url"))
	})
}

// readBack runs a new readback for an intent, and returns the intent afterwards.
func (r Repo) readBack(i *api.Intent) api.Intent {
	r.t.Helper()
	for state := api.Sending; state == api.Sending; {
		state = servertest.Must(r.Agent.Intent(r.t.Context(), i.ID, 0))(r.t).State
	}
	return servertest.Must(r.Agent.Reconcile(r.t.Context(), i.ID))(r.t)
}

func longListing(t *testing.T, s *Site) {
	r := s.Repo(t)
	addIssues := func(count int) {
		for range count {
			r.As(r.Own, "POST", "/issues", Object{"title": "One of many"})
		}
	}
	addIssues(2 * s.Page)
	var before atomic.Int64
	s.InterceptWrite(func(w http.ResponseWriter, _ Object, forward func() int) {
		forward()
		addIssues(s.Page)
		before.Store(s.listings.Load())
		w.WriteHeader(http.StatusInternalServerError)
	})
	i := r.Do("issue.create", Object{"title": "Ours"}, api.Verified)
	// The issue is first on the second page. Later pages are older, so the readback stops there.
	servertest.Want(t, fmt.Sprint(2*s.Page+1, 2), r.result(i, "number"), s.listings.Load()-before.Load())
}

func refusals(t *testing.T, s *Site) {
	r := s.Repo(t)
	issue, pull := r.Issue(), r.Pull("work")
	theirs := r.As(r.Other, "POST", at("issues", issue, "/comments"), Object{"body": "Theirs"})["id"]
	ours := r.As(r.Own, "POST", at("issues", issue, "/comments"), Object{"body": "Ours"})["id"]
	open := func(head string) Object { return Object{"head": head, "base": "main", "title": "Ours"} }

	r.Blocked("issue.create", Object{"repo": "nowhere", "title": "Ours"}, "there is no repository")
	r.Blocked("issue.create", Object{"repo": "a/b", "title": "Ours"}, "repo")
	r.Blocked("issue.create", Object{"repo": "..", "title": "Ours"}, "..")
	r.Blocked("issue.create", Object{"title": "  "}, "title")
	r.Blocked("comment.create", Object{"number": 99, "body": "Ours"}, "#99 that this token can see")
	r.Blocked("issue.close", Object{"number": pull["number"]}, "is a pull request")
	r.Blocked("issue.reopen", Object{"number": issue}, "is open")
	r.Blocked("pull.close", Object{"number": issue}, "is missing")
	r.Blocked("comment.delete", Object{"number": issue, "id": theirs}, "is another account's")
	r.Blocked("comment.delete", Object{"number": pull["number"], "id": ours}, "there is no comment")
	r.Blocked("pull.create", open("nowhere"), "does not exist")
	r.Blocked("pull.create", open("main"), "has no commit that main lacks")
	r.Blocked("pull.create", open("main...work"), "head")
	r.Blocked("pull.create", Object{"head": "work", "base": "main", "title": "Ours", "sha": s.Head(t, r.Name, "main")}, fmt.Sprint("work is at ", pull["sha"]))
	servertest.Want(t, "0", s.writes.Load())

	owner, _, _ := strings.Cut(r.Name, "/")
	twice := r.Do("pull.create", open(strings.ToUpper(owner)+":work"), api.Failed)
	servertest.Want(t, s.Pack+":"+r.Name+"/pulls/new/work refused true", twice.Resource, twice.Attempts[0].Outcome, strings.Contains(twice.Attempts[0].Detail, "already exists"))

	s.InterceptWrite(func(w http.ResponseWriter, _ Object, _ func() int) { w.WriteHeader(http.StatusTooManyRequests) })
	slowed := r.Do("issue.create", Object{"title": "Ours", "body": agentText}, api.Verified)
	servertest.Want(t, "busy 1", slowed.Attempts[0].Outcome, r.count("/issues"))
	r.Blocked("issue.create", Object{"title": " Ours ", "body": "In other words"}, "has already done this")

	r.As(r.Other, "PATCH", "", Object{"archived": true})
	r.Blocked("comment.create", Object{"number": issue, "body": "Ours"}, "is archived")
}

func undoing(t *testing.T, s *Site) {
	undone := map[string]func(r Repo, i api.Intent) any{
		"issue.create": func(r Repo, i api.Intent) any {
			return r.As(r.Other, "GET", at("issues", r.result(i, "number")), nil)["state"]
		},
		"pull.create": func(r Repo, i api.Intent) any {
			return r.As(r.Other, "GET", at("pulls", r.result(i, "number")), nil)["state"]
		},
	}
	var reversible []change
	for _, c := range changes {
		if c.action != "comment.delete" && c.action != "pull.merge" {
			reversible = append(reversible, c)
		}
	}
	each(t, s, reversible, func(t *testing.T, r Repo, c change) {
		args, record, _ := c.prepare(r)
		i := r.Do(c.action, args, api.Verified)
		servertest.Want(t, c.after, record())
		undo := servertest.Must(s.Agent.Compensate(t.Context(), i.ID, 0))(t)
		r.wantState(s.Approve(&undo), api.Verified)
		servertest.Want(t, c.before, record())
		if state := undone[c.action]; state != nil {
			servertest.Want(t, "closed", state(r, i))
		}
	})
}
