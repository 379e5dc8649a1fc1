package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// anothersChange has someone else close or reopen the item after the gate. Doorsill's request is then lost, or arrives
// and changes nothing.
func anothersChange(t *testing.T, s *Site) {
	stateChanges := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.after != "open" && c.after != "closed" })
	for name, arrives := range map[string]bool{"lost": false, "arrives": true} {
		t.Run(name, func(t *testing.T) {
			each(t, s, stateChanges, func(t *testing.T, r Repo, c change) {
				args, record, _ := c.prepare(r)
				s.InterceptWrite(func(w http.ResponseWriter, sent Object, forward func() int) {
					r.As(r.Other, "PATCH", at("issues", args["number"]), sent)
					status := http.StatusBadGateway
					if arrives {
						status = forward()
					}
					w.WriteHeader(status)
				})
				r.Do(c.action, args, api.Escalated)
				servertest.Want(t, c.after, record())
			})
		})
	}
}

// The reply is lost, and someone edits the marker out before the first readback.
func editedText(t *testing.T, s *Site) {
	each(t, s, creations, func(t *testing.T, r Repo, c change) {
		args, record, _ := c.prepare(r)
		edited := make(chan bool, 1)
		s.InterceptWrite(func(w http.ResponseWriter, _ Object, forward func() int) {
			forward()
			path := at("issues", 1)
			if c.action == "comment.create" {
				var comments []struct{ ID int64 }
				r.Other(t, "GET", "/repos/"+r.Name+path+"/comments", nil, &comments)
				path = fmt.Sprint("/issues/comments/", comments[0].ID)
			}
			r.As(r.Other, "PATCH", path, Object{"body": agentText})
			edited <- true
			w.WriteHeader(http.StatusBadGateway)
		})
		i := r.waiting(c.action, args)
		servertest.Must(s.Admin.Approve(t.Context(), i.ID, api.Opinion{Digest: i.Digest}))(t)
		servertest.Receive(t, edited)
		r.readBack(i)
		findings := r.findings(i)
		if len(findings) == 0 || slices.Contains(findings, "absent") {
			t.Errorf("it exists, and the readbacks found it %s", strings.Join(findings, ", "))
		}
		servertest.Want(t, c.after, record())
	})
}

// falseNotFound loses the request to delete a comment, and gives the readback a 404 that is not about the comment.
func falseNotFound(t *testing.T, s *Site) {
	const forges = `{"message": "Not Found"}`
	for name, c := range map[string]struct{ path, body string }{
		"a page":                   {"/issues/comments/", "<html>404</html>"},
		"plain text":               {"/comments", "404 page not found"},
		"one wrong answer":         {"/issues/comments/", forges},
		"a repository that's gone": {"/repos/", forges},
	} {
		t.Run(name, func(t *testing.T) {
			r := s.Repo(t)
			args, record, _ := changes[len(creations)].prepare(r)
			notFound := func(w http.ResponseWriter, read *http.Request) bool {
				if !strings.Contains(read.URL.Path, r.Name) || !strings.Contains(read.URL.Path, c.path) {
					return false
				}
				w.WriteHeader(http.StatusNotFound)
				_, _ = fmt.Fprint(w, c.body)
				return true
			}
			s.InterceptWrite(func(w http.ResponseWriter, _ Object, _ func() int) {
				s.readInterceptor.Store(&notFound)
				w.WriteHeader(http.StatusBadGateway)
			})
			i := r.waiting("comment.delete", args)
			servertest.Must(s.Admin.Approve(t.Context(), i.ID, api.Opinion{Digest: i.Digest}))(t)
			for state := api.Queued; state == api.Queued; {
				state = servertest.Must(r.Agent.Intent(t.Context(), i.ID, 0))(t).State
			}
			servertest.Want(t, "unknown 1", r.readBack(i).State, record())
		})
	}
}

// findings returns what each readback of an intent found.
func (r Repo) findings(i *api.Intent) (all []string) {
	r.t.Helper()
	for _, event := range servertest.Must(r.Admin.Timeline(r.t.Context(), i.ID, client.Page{}))(r.t).Events {
		var data struct{ Finding string }
		servertest.Check(r.t, json.Unmarshal(event.Data, &data))
		if data.Finding != "" {
			all = append(all, data.Finding)
		}
	}
	return all
}
