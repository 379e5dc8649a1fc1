package forgetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// undoAfterOthers has someone edit, close, reopen or push to the result of a change. The undo must then send nothing.
func undoAfterOthers(t *testing.T, s *Site) {
	edit := func(field string, values ...string) func(Repo, api.Intent) {
		return func(r Repo, _ api.Intent) {
			for _, value := range values {
				r.As(r.Other, "PATCH", "/issues/1", Object{field: value})
			}
		}
	}
	for _, later := range []struct {
		name, actions string
		do            func(Repo, api.Intent)
	}{
		{"a new title", "issue.create pull.create issue.reopen pull.close", edit("title", "Mine now")},
		{"a new body", "issue.create pull.create issue.close pull.reopen", edit("body", "Mine now")},
		{"closed and reopened", "issue.create pull.create issue.reopen pull.reopen", edit("state", "closed", "open")},
		{"reopened and closed", "issue.close pull.close", edit("state", "open", "closed")},
		{"a new comment body", "comment.create", func(r Repo, i api.Intent) {
			path := fmt.Sprint("/issues/comments/", r.result(i, "id"))
			r.As(r.Other, "PATCH", path, Object{"body": fmt.Sprint("Important. ", r.As(r.Other, "GET", path, nil)["body"])})
		}},
		{"a push", "pull.create", func(r Repo, _ api.Intent) { r.push("agent/Fix#1", "theirs.txt") }},
	} {
		t.Run(later.name, func(t *testing.T) {
			chosen := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !strings.Contains(later.actions, c.action) })
			each(t, s, chosen, func(t *testing.T, r Repo, c change) {
				args, _, _ := c.prepare(r)
				i := r.Do(c.action, args, api.Verified)
				later.do(r, i)
				_, err := s.Agent.Compensate(t.Context(), i.ID, 0)
				if err == nil || !strings.Contains(err.Error(), "does not hold") {
					t.Errorf("the undo gives %v", err)
				}
			})
		})
	}

	t.Run("while the undo waits", func(t *testing.T) {
		r := s.Repo(t)
		i := r.Do("issue.close", Object{"number": r.Issue()}, api.Verified)
		undo := servertest.Must(s.Agent.Compensate(t.Context(), i.ID, 0))(t)
		edit("state", "open", "closed")(r, i)
		_, _ = s.Admin.Approve(t.Context(), undo.ID, api.Opinion{Digest: undo.Digest}) // it may be stopped here, or at the gate
		stopped := servertest.Must(s.Agent.Intent(t.Context(), undo.ID, servertest.Patience))(t)
		servertest.Want(t, "stopped closed", stopped.State, r.As(r.Other, "GET", "/issues/1", nil)["state"])
	})
}
