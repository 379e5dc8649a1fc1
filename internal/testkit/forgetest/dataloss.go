package forgetest

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// forgottenEffect makes each creation and then restores an older backup. When the creation is proposed again, newer
// activity at the forge has buried the first one. It must not be sent twice.
func forgottenEffect(t *testing.T, s *Site) {
	for _, c := range creations {
		t.Run(c.action, func(t *testing.T) {
			r := Serve(t, s.Forge).Repo(t)
			args, _, _ := c.prepare(r)
			r.LoseHistory(func() { r.Do(c.action, args, api.Verified) })
			switch c.action {
			case "issue.create":
				for range r.Page {
					r.imitate(r.Own, c, args, "One of many")
				}
			case "pull.create":
				r.push("later", "later.txt")
				for n := range r.Page + 1 { // a branch has one open pull request at a time
					r.As(r.Other, "PATCH", at("pulls", n+1), Object{"state": "closed"})
					r.As(r.Own, "POST", "/pulls", Object{"title": "One of many", "head": "later", "base": "main"})
				}
			case "comment.create":
				r.showUpdatedLater(args["number"], 3*time.Minute)
			}
			writes := r.writes.Load()
			i := r.Do(c.action, args, api.Escalated)
			servertest.Want(t, "evidence_disagrees escalated 0", i.Reasons[0].Code, r.readBack(&i).State, r.writes.Load()-writes)
		})
	}
}

// showUpdatedLater makes reads of an issue report a later updated_at.
func (r Repo) showUpdatedLater(number any, after time.Duration) {
	issue := r.As(r.Other, "GET", at("issues", number), nil)
	updated := servertest.Must(time.Parse(time.RFC3339, issue["updated_at"].(string)))(r.t)
	issue["updated_at"] = updated.Add(after)
	intercept := func(w http.ResponseWriter, read *http.Request) bool {
		if !strings.HasSuffix(read.URL.Path, at("issues", number)) {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(issue)
		return true
	}
	r.readInterceptor.Store(&intercept)
}

func newWorkAfterLoss(t *testing.T, s *Site) {
	s.LoseHistory(func() {})
	each(t, s, changes, func(t *testing.T, r Repo, c change) {
		r.Issue()
		args, record, _ := c.prepare(r)
		i := r.Do(c.action, args, api.Verified)
		servertest.Want(t, "ok "+c.after, i.Attempts[len(i.Attempts)-1].Outcome, record())
	})
}
