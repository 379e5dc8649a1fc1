package forgetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// RetryDelay is the pause between tries of a merge that the forge is not ready for.
const RetryDelay = 100 * time.Millisecond

func (r Repo) merged(args Object) any {
	r.t.Helper()
	return r.As(r.Other, "GET", at("pulls", args["number"]), nil)["merged"]
}

func with(args Object, name string, value any) Object {
	args = maps.Clone(args)
	args[name] = value
	return args
}

func merging(t *testing.T, s *Site) {
	for _, method := range s.Methods {
		t.Run(method, func(t *testing.T) {
			r := s.Repo(t)
			r.push("work", "first.txt")
			args := with(r.Pull("work"), "method", method)
			i := r.Do("pull.merge", args, api.Verified)
			servertest.Want(t, "true "+s.Head(t, r.Name, "main"), r.merged(args), r.result(i, "sha"))
		})
	}

	r := s.Repo(t)
	args := r.Pull("work")
	r.push("release", "release.txt")
	r.Blocked("pull.merge", with(args, "sha", strings.Repeat("a", 40)), fmt.Sprint("head is at ", args["sha"]))
	r.Blocked("pull.merge", with(args, "sha", args["sha"].(string)[:10]), "sha")
	r.Blocked("pull.merge", with(args, "base", "release"), "base is main")
	r.Blocked("pull.merge", with(args, "number", 99), "is missing")
	r.As(r.Other, "PATCH", "", Object{"has_pull_requests": true, "allow_squash_merge": false})
	r.Blocked("pull.merge", with(args, "method", "squash"), "does not allow the method squash")

	i := r.waiting("pull.merge", with(args, "sha", strings.ToUpper(args["sha"].(string))))
	var notes struct{ Diff string }
	servertest.Check(t, json.Unmarshal(servertest.Must(s.Admin.Intent(t.Context(), i.ID))(t).Review.Notes, &notes))
	if !strings.Contains(notes.Diff, "+++ b/work.txt\n@@ -0,0 +1 @@\n+a line of work.txt\n") {
		t.Errorf("the reviewer is shown %q", notes.Diff)
	}

	r.stoppedBy("pull.merge", args, func() { r.push("main", "later.txt") })
	r.stoppedBy("pull.merge", args, func() { r.As(r.Other, "PATCH", at("pulls", args["number"]), Object{"base": "release"}) })
	servertest.Want(t, "false", r.merged(args))
}

// mergeRaces changes the forge after the gate has passed and before the merge request is answered.
func mergeRaces(t *testing.T, s *Site) {
	race := func(name, method string, want api.State, merged bool, intercept func(r Repo, forward func() int) (status int)) {
		t.Run(name, func(t *testing.T) {
			r := s.Repo(t)
			r.push("work", "first.txt")
			args := with(r.Pull("work"), "method", method)
			s.InterceptWrite(func(w http.ResponseWriter, _ Object, forward func() int) { w.WriteHeader(intercept(r, forward)) })
			r.Do("pull.merge", args, want)
			servertest.Want(t, fmt.Sprint(merged), r.merged(args))
		})
	}
	// The forge answers 405 while it is still processing a push, so retry.
	forwardWithRetry := func(forward func() int) (status int) {
		for status = forward(); status == http.StatusMethodNotAllowed && t.Context().Err() == nil; {
			time.Sleep(RetryDelay)
			status = forward()
		}
		return status
	}
	race("the forge refuses a head that moved", "merge", api.Failed, false, func(r Repo, forward func() int) int {
		r.push("work", "unreviewed.txt")
		return forwardWithRetry(forward)
	})
	for _, method := range []string{"merge", "rebase"} {
		race("a base that moved is escalated with "+method, method, api.Escalated, true, func(r Repo, forward func() int) int {
			r.push("main", "later.txt")
			return forwardWithRetry(forward)
		})
	}
	race("another's merge is not ours", "merge", api.Escalated, true, func(r Repo, _ func() int) int {
		r.Merge(r.t, r.Name, 1)
		return http.StatusBadGateway
	})
	race("a later push to the branch changes nothing", "merge", api.Verified, true, func(r Repo, forward func() int) int {
		forwardWithRetry(forward)
		r.push("work", "later.txt")
		return http.StatusBadGateway
	})
	race("a lost request is sent again", "merge", api.Verified, true, func(Repo, func() int) int { return http.StatusBadGateway })
}
