// Package forgetest is the one suite that the packs for Gitea and GitHub pass. It runs the
// release in a pack's page of the manual on a real server, and judges by the forge's own records.
package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// Object is a JSON object.
type Object = map[string]any

// Call is one request that must succeed. Its path is under the root of the API.
type Call func(t testing.TB, method, path string, body, reply any)

// Forge is a running Gitea or GitHub.
type Forge struct {
	// Pack is the pack's name.
	Pack string
	// URL is the root of the API, and Token is the connector's.
	URL, Token string
	// Own calls as the connector's account, and Other as the owner of every repository.
	Own, Other Call
	// Repository makes one that the account may write to, with a README.md on main, and gives its full name.
	Repository func(t testing.TB) string
	// Commit adds a file to a branch, which it makes from main if need be.
	Commit func(t testing.TB, repository, branch, path, content string) (sha string)
	// Head is the commit that a branch is at.
	Head func(t testing.TB, repository, branch string) (sha string)
	// Merge has the owner merge a pull request.
	Merge func(t testing.TB, repository string, number any)
	// Page is how many issues a readback reads at a time.
	Page int
	// Methods are the ways to merge.
	Methods []string
}

// Run runs the suite.
func Run(t *testing.T, f Forge) {
	for name, test := range map[string]func(*testing.T, *Site){
		"a lost reply is verified once":   lostReply,
		"a target that moved stops it":    movedTarget,
		"a copied marker proves nothing":  copiedMarker,
		"a readback goes back far enough": longListing,
		"another's change is not ours":    anothersChange,
		"an edited text is not absent":    editedText,
		"an upgrade keeps open intents":   upgrading,
		"a forgotten effect is found":     forgottenEffect,
		"new work goes on after a loss":   newWorkAfterLoss,
		"refusals":                        refusals,
		"undoing":                         undoing,
		"an undo spares later work":       undoAfterOthers,
		"a 404 alone proves nothing":      falseNotFound,
		"merging":                         merging,
		"races with a merge":              mergeRaces,
		"reading":                         reading,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, Serve(t, f))
		})
	}
}

// Site is a server in front of a forge. Between them are a wire that can be cut, and a proxy that can meddle.
type Site struct {
	*servertest.Site
	Forge

	release          string
	wire             *connectortest.Wire
	meddler          atomic.Pointer[Meddler]
	readMeddler      atomic.Pointer[func(http.ResponseWriter, *http.Request) (answered bool)]
	listings, writes atomic.Int64
}

// Meddler answers a write in the forge's place. It can pass the write on, with forward.
type Meddler func(w http.ResponseWriter, sent Object, forward func() (status int))

// Serve starts a site on the release that the pack's page begins with. Here every change needs approval but a
// merge, which policy allows.
func Serve(t *testing.T, f Forge) *Site {
	t.Helper()
	s := &Site{Site: servertest.Start(t, server.Config{}), Forge: f}
	root := servertest.Must(url.Parse(f.URL))(t)
	front := httptest.NewServer(s.meddling(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: root.Scheme, Host: root.Host})))
	t.Cleanup(front.Close)
	s.wire = connectortest.Relay(t, front.Listener.Addr().String())

	release := servertest.Documented(t, "../../docs/packs/"+f.Pack+".md")
	release = regexp.MustCompile(`url: \S+`).ReplaceAllString(release, "url: http://"+s.wire.Addr+root.Path)
	release = regexp.MustCompile(`\$\{\{ env.\w+ }}`).ReplaceAllString(release, f.Token)
	s.release = release + `  - {name: all, actions: ["*"], then: allow}
  - {name: ask, actions: ["*.create", "*.close", "*.reopen", "*.delete"], then: approve}`
	s.Serve(s.release)
	return s
}

func (s *Site) meddling(forge http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			if strings.HasSuffix(r.URL.Path, "/issues") {
				s.listings.Add(1)
			}
			answered := false
			if meddle := s.readMeddler.Load(); meddle != nil {
				answered = (*meddle)(w, r)
			}
			if !answered {
				forge.ServeHTTP(w, r)
			}
			return
		}
		s.writes.Add(1)
		meddle := s.meddler.Swap(nil)
		if meddle == nil {
			forge.ServeHTTP(w, r)
			return
		}
		var sent Object
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &sent)
		(*meddle)(w, sent, func() int {
			answer := httptest.NewRecorder()
			r.Body = io.NopCloser(bytes.NewReader(body))
			forge.ServeHTTP(answer, r)
			return answer.Code
		})
	}
}

// Meddle has the next write go to m.
func (s *Site) Meddle(m Meddler) { s.meddler.Store(&m) }

// Repo is one repository, as one test uses it.
type Repo struct {
	*Site
	Name string

	t *testing.T
}

// Repo makes a repository.
func (s *Site) Repo(t *testing.T) Repo {
	t.Helper()
	return Repo{s, s.Repository(t), t}
}

// Ask proposes one of the pack's actions, and names the repository in a case that is not its own.
func (r Repo) Ask(action string, args Object) api.Decision {
	r.t.Helper()
	owner, repo, _ := strings.Cut(strings.ToUpper(r.Name), "/")
	all := Object{"owner": owner, "repo": repo}
	maps.Copy(all, args)
	return r.Propose(api.Proposal{Action: r.Pack + "." + action, Args: servertest.Must(json.Marshal(all))(r.t)}, servertest.Patience)
}

// waiting is the intent of a proposal that must wait for a person.
func (r Repo) waiting(action string, args Object) *api.Intent {
	r.t.Helper()
	d := r.Ask(action, args)
	if d.Decision != api.NeedsApproval {
		r.t.Fatalf("%s is %s: %v", action, d.Decision, d.Reasons)
	}
	return d.Intent
}

// Do proposes and approves, and wants the intent to end in this state.
func (r Repo) Do(action string, args Object, want api.State) api.Intent {
	r.t.Helper()
	return r.ends(r.Approve(r.waiting(action, args)), want)
}

func (r Repo) ends(i api.Intent, want api.State) api.Intent {
	r.t.Helper()
	if i.State != want {
		r.t.Fatalf("%s is %s, want %s: %v %+v", i.Action, i.State, want, i.Reasons, i.Attempts)
	}
	return i
}

// Blocked wants a proposal to be blocked, for the one reason that has these words.
func (r Repo) Blocked(action string, args Object, words string) {
	r.t.Helper()
	d := r.Ask(action, args)
	d.Reasons = slices.DeleteFunc(d.Reasons, func(why api.Reason) bool { return why.Code == api.ApprovalRequired })
	if d.Decision != api.Blocked || len(d.Reasons) != 1 || !strings.Contains(d.Reasons[0].Message, words) {
		r.t.Errorf("%s %v is %s: %v, want it blocked with %q", action, args, d.Decision, d.Reasons, words)
	}
}

// Read wants a read to give JSON that has each of these parts.
func (r Repo) Read(action string, args Object, parts ...string) string {
	r.t.Helper()
	d := r.Ask(action, args)
	for _, part := range parts {
		if !strings.Contains(string(d.Result), part) {
			r.t.Errorf("%s gives %.1000s %v, without %s", action, d.Result, d.Reasons, part)
		}
	}
	return string(d.Result)
}

// As makes a call about the repository, and gives the object that it is answered with.
func (r Repo) As(call Call, method, path string, body Object) (reply Object) {
	r.t.Helper()
	call(r.t, method, "/repos/"+r.Name+path, body, &reply)
	return reply
}

// Issue has someone else open an issue, and gives its number.
func (r Repo) Issue() any {
	r.t.Helper()
	return r.As(r.Other, "POST", "/issues", Object{"title": "Theirs", "body": "Their words"})["number"]
}

// Pull has someone else open a pull request from a new branch, and gives the arguments that would merge it.
func (r Repo) Pull(branch string) Object {
	r.t.Helper()
	sha := r.push(branch, branch+".txt")
	opened := r.As(r.Other, "POST", "/pulls", Object{"title": "Theirs", "head": branch, "base": "main"})
	return Object{"number": opened["number"], "sha": sha, "base": "main"}
}

func (r Repo) push(branch, path string) (sha string) {
	r.t.Helper()
	return r.Commit(r.t, r.Name, branch, path, "a line of "+path+"\n")
}

// count is how many items of a short listing have the agent's words.
func (r Repo) count(path string) (n int) {
	r.t.Helper()
	var all []struct{ Body string }
	r.Other(r.t, "GET", "/repos/"+r.Name+path, nil, &all)
	for _, item := range all {
		if strings.HasPrefix(item.Body, words) {
			n++
		}
	}
	return n
}

func at(kind string, number any, more ...string) string {
	return fmt.Sprintf("/%s/%v%s", kind, number, strings.Join(more, ""))
}

// result is one field of what an intent returned.
func (r Repo) result(i api.Intent, field string) any {
	r.t.Helper()
	var all map[string]json.RawMessage
	servertest.Check(r.t, json.Unmarshal(i.Result, &all))
	return strings.Trim(string(all[field]), `"`)
}
