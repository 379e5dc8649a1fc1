package github_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// topic is an issue or a pull request.
type topic struct {
	fields            object
	comments, reviews []object
	events            []object
	reviewComments    map[string][]object // by the review's id

	head, base       string
	draft, conflicts bool
	// GitHub keeps showing a pull request's original base commit, and a closed pull request's last head.
	firstBase, lastHead, merged *commit
	mergedBy                    object
}

func (r *repository) headOf(t *topic) *commit { return cmp.Or(t.lastHead, r.branches[t.head]) }

// setState sets the state. As at GitHub, asking for the current state succeeds and records no event.
func (t *topic) setState(r request, state string) {
	if t.fields["state"] == state {
		t.fields["updated_at"] = r.github.now()
		return
	}
	if t.fields["state"] != nil {
		event := map[string]string{"open": "reopened", "closed": "closed"}[state]
		t.events = append(t.events, object{"event": event, "actor": r.user, "created_at": r.github.now()})
		t.fields["state_reason"] = cmp.Or(r.text("state_reason"), map[string]string{"open": "reopened", "closed": "completed"}[state])
	}
	t.fields["state"], t.fields["updated_at"], t.fields["closed_at"], t.lastHead = state, r.github.now(), nil, nil
	if state == "closed" {
		t.fields["closed_at"], t.lastHead = r.github.now(), r.branches[t.head]
	}
}

func (r request) open() *topic {
	n := len(r.topics) + 1
	t := &topic{reviewComments: map[string][]object{}, fields: object{
		"id": 5_000_000_000 + r.github.serial, "number": n, "title": r.sent["title"], "body": r.sent["body"], "user": r.user, "created_at": r.github.now(),
		"state_reason": nil, "locked": false, "labels": []object{}, "html_url": fmt.Sprint(r.settings["html_url"], "/issues/", n),
	}}
	t.setState(r, "open")
	r.topics = append(r.topics, t)
	return t
}

func asIssue(_ request, t *topic) object {
	issue := merge(t.fields, object{"comments": len(t.comments)})
	if t.head != "" {
		issue["pull_request"] = object{"html_url": t.fields["html_url"]}
	}
	return issue
}

// asListedPull returns a pull request as a listing shows it. That has fewer fields than a direct read, and its id is
// not the issue's.
func asListedPull(r request, t *topic) object {
	pull := merge(t.fields, object{
		"id": t.fields["number"], "draft": t.draft, "merged_at": nil, "merge_commit_sha": digest("a test merge"),
		"head": object{"label": "octo:" + t.head, "ref": t.head, "sha": r.headOf(t).sha}, "base": object{"ref": t.base, "sha": t.firstBase.sha},
	})
	if t.merged != nil {
		pull["merged_at"], pull["merge_commit_sha"] = t.fields["closed_at"], t.merged.sha
	}
	return pull
}

func asPull(r request, t *topic) object {
	pull := merge(asListedPull(r, t), object{
		"merged": t.merged != nil, "mergeable": nil, "mergeable_state": "unknown", "changed_files": len(r.headOf(t).added(t.firstBase)),
		"merged_by": t.mergedBy, "commits": len(r.headOf(t).history()) - len(t.firstBase.history()),
	})
	if t.conflicts {
		pull["mergeable"], pull["mergeable_state"] = false, "dirty"
	}
	return pull
}

func listing(pullsOnly bool, view func(request, *topic) object) func(request) any {
	return func(r request) any {
		var all []object
		state := cmp.Or(r.FormValue("state"), "open")
		for _, t := range slices.Backward(r.topics) {
			if (state == "all" || state == t.fields["state"]) && (t.head != "" || !pullsOnly) {
				all = append(all, view(r, t))
			}
		}
		return r.page(all)
	}
}

func onIssue(answer func(request, *topic) any) func(request) any {
	return func(r request) any {
		if n := number(r.PathValue("number")); n > 0 && n <= len(r.topics) {
			return answer(r, r.topics[n-1])
		}
		return notFound
	}
}

func onPull(answer func(request, *topic) any) func(request) any {
	return onIssue(func(r request, t *topic) any {
		if t.head == "" {
			return notFound
		}
		return answer(r, t)
	})
}

func edit(view func(request, *topic) object) func(request, *topic) any {
	return func(r request, t *topic) any {
		for _, field := range []string{"title", "body"} {
			if r.sent[field] != nil {
				t.fields[field] = r.sent[field]
			}
		}
		t.base = cmp.Or(r.text("base"), t.base)
		t.setState(r, cmp.Or(r.text("state"), t.fields["state"].(string)))
		return view(r, t)
	}
}

var issueRoutes = map[string]func(request) any{
	"GET /issues":            listing(false, asIssue),
	"POST /issues":           func(r request) any { return created(asIssue(r, r.open())) },
	"GET /issues/{number}":   onIssue(func(r request, t *topic) any { return asIssue(r, t) }),
	"PATCH /issues/{number}": onIssue(edit(asIssue)),
	// This is /issues/1/events, /issues/1/comments and /issues/comments/1, which a ServeMux cannot keep apart.
	"GET /issues/{number}/{id}":    comments,
	"POST /issues/{number}/{id}":   comments,
	"PATCH /issues/{number}/{id}":  comments,
	"DELETE /issues/{number}/{id}": comments,

	"GET /pulls":  listing(true, asListedPull),
	"POST /pulls": openPull,
	"GET /pulls/{number}": onPull(func(r request, t *topic) any {
		if r.wantsDiff() {
			return r.headOf(t).diff(t.firstBase)
		}
		return asPull(r, t)
	}),
	"PATCH /pulls/{number}":       onPull(edit(asPull)),
	"PUT /pulls/{number}/merge":   onPull(mergePull),
	"GET /pulls/{number}/reviews": onPull(func(r request, t *topic) any { return r.page(t.reviews) }),
	"POST /pulls/{number}/reviews": onPull(func(r request, t *topic) any {
		review, id := object{"id": r.github.serial, "user": r.user, "state": "COMMENTED", "body": r.sent["body"], "commit_id": r.headOf(t).sha}, fmt.Sprint(r.github.serial)
		for _, sent := range r.sent["comments"].([]any) {
			t.reviewComments[id] = append(t.reviewComments[id], object{"path": sent.(object)["path"], "body": sent.(object)["body"], "diff_hunk": "@@ -0,0 +1 @@"})
		}
		t.reviews = append(t.reviews, review)
		return review
	}),
	"GET /pulls/{number}/reviews/{id}/comments": onPull(func(r request, t *topic) any { return r.page(t.reviewComments[r.PathValue("id")]) }),
}

func openPull(r request) any {
	head, base := r.text("head"), r.text("base")
	if r.branches[head] == nil || r.branches[base] == nil {
		return refusal{http.StatusUnprocessableEntity, "Validation Failed"}
	}
	if slices.ContainsFunc(r.topics, func(t *topic) bool { return t.head == head && t.base == base && t.fields["state"] == "open" }) {
		return refusal{http.StatusUnprocessableEntity, "A pull request already exists for octo:" + head + "."}
	}
	t := r.open()
	t.head, t.base, t.firstBase, t.draft = head, base, r.branches[base], r.sent["draft"] == true
	return created(asPull(r, t))
}

func comments(r request) any {
	if r.PathValue("id") == "events" {
		return onIssue(func(r request, t *topic) any { return r.page(t.events) })(r)
	}
	if r.PathValue("id") == "comments" {
		return onIssue(thread)(r)
	}
	for _, t := range r.topics {
		n := slices.IndexFunc(t.comments, func(c object) bool { return c["id"] == number(r.PathValue("id")) })
		switch {
		case n < 0:
			continue
		case r.Method == http.MethodDelete:
			t.comments = slices.Delete(t.comments, n, n+1)
			return nil
		case r.Method == http.MethodPatch:
			t.comments[n]["body"], t.comments[n]["updated_at"] = r.sent["body"], r.github.now()
		}
		return t.comments[n]
	}
	return notFound
}

func thread(r request, t *topic) any {
	if r.Method == http.MethodGet {
		return r.page(slices.DeleteFunc(slices.Clone(t.comments), func(c object) bool { return c["updated_at"].(string) <= r.FormValue("since") }))
	}
	id := 5_000_000_000 + r.github.serial
	t.fields["updated_at"] = r.github.now()
	t.comments = append(t.comments, object{
		"id": id, "user": r.user, "body": r.sent["body"], "created_at": r.github.now(), "updated_at": r.github.now(),
		"html_url":  fmt.Sprint(t.fields["html_url"], "#issuecomment-", id),
		"issue_url": fmt.Sprint(r.github.URL, "/repos/", r.name, "/issues/", t.fields["number"]),
	})
	return created(t.comments[len(t.comments)-1])
}
