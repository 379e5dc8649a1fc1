// Package forgetest is the test suite shared by the Gitea and GitHub packs. It serves the release from the pack's
// documentation page on a real server, and checks outcomes against the forge's own records. Start at [Run].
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

// Call makes one API request, and fails the test unless it succeeds. The path is relative to the root of the API.
type Call func(t testing.TB, method, path string, body, reply any)

// Forge is a running Gitea or GitHub.
type Forge struct {
	// Pack is the pack's name.
	Pack string
	// URL is the root of the API, and Token is the connector's.
	URL, Token string
	// Own calls as the connector's account, and Other as the owner of every repository.
	Own, Other Call
	// Repository creates a repository that the connector's account may write to, with a README.md on main, and returns
	// its full name.
	Repository func(t testing.TB) string
	// Commit adds a file to a branch, creating the branch from main if needed.
	Commit func(t testing.TB, repository, branch, path, content string) (sha string)
	// Head returns the latest commit of a branch.
	Head func(t testing.TB, repository, branch string) (sha string)
	// Merge merges a pull request as the repository's owner.
	Merge func(t testing.TB, repository string, number any)
	// Page is how many issues a readback reads at a time.
	Page int
	// Methods lists the merge methods that the forge supports.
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

// Site is a Doorsill server in front of a forge. Requests pass through a relay that can cut the connection and a proxy
// that can intercept them.
type Site struct {
	*servertest.Site
	Forge

	release          string
	wire             *connectortest.Wire
	writeInterceptor atomic.Pointer[Interceptor]
	readInterceptor  atomic.Pointer[func(http.ResponseWriter, *http.Request) (answered bool)]
	listings, writes atomic.Int64
}

// Interceptor answers a write in place of the forge. It can call forward to pass the write on.
type Interceptor func(w http.ResponseWriter, sent Object, forward func() (status int))

// Serve starts a site with the first release on the pack's documentation page. It adds policy that requires approval
// for every change except a merge.
func Serve(t *testing.T, f Forge) *Site {
	t.Helper()
	s := &Site{Site: servertest.Start(t, server.Config{}), Forge: f}
	root := servertest.Must(url.Parse(f.URL))(t)
	front := httptest.NewServer(s.proxy(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: root.Scheme, Host: root.Host})))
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

func (s *Site) proxy(forge http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			if strings.HasSuffix(r.URL.Path, "/issues") {
				s.listings.Add(1)
			}
			answered := false
			if intercept := s.readInterceptor.Load(); intercept != nil {
				answered = (*intercept)(w, r)
			}
			if !answered {
				forge.ServeHTTP(w, r)
			}
			return
		}
		s.writes.Add(1)
		intercept := s.writeInterceptor.Swap(nil)
		if intercept == nil {
			forge.ServeHTTP(w, r)
			return
		}
		var sent Object
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &sent)
		(*intercept)(w, sent, func() int {
			answer := httptest.NewRecorder()
			r.Body = io.NopCloser(bytes.NewReader(body))
			forge.ServeHTTP(answer, r)
			return answer.Code
		})
	}
}

// InterceptWrite makes m handle the next write.
func (s *Site) InterceptWrite(m Interceptor) { s.writeInterceptor.Store(&m) }

// Repo is one repository, as one test uses it.
type Repo struct {
	*Site
	Name string

	t *testing.T
}

// Repo creates a repository for one test.
func (s *Site) Repo(t *testing.T) Repo {
	t.Helper()
	return Repo{s, s.Repository(t), t}
}

// Ask proposes one of the pack's actions. It writes the repository's name in upper case, to test that the pack
// normalizes it.
func (r Repo) Ask(action string, args Object) api.Decision {
	r.t.Helper()
	owner, repo, _ := strings.Cut(strings.ToUpper(r.Name), "/")
	all := Object{"owner": owner, "repo": repo}
	maps.Copy(all, args)
	return r.Propose(api.Proposal{Action: r.Pack + "." + action, Args: servertest.Must(json.Marshal(all))(r.t)}, servertest.Patience)
}

// waiting proposes an action that must need approval, and returns its intent.
func (r Repo) waiting(action string, args Object) *api.Intent {
	r.t.Helper()
	d := r.Ask(action, args)
	if d.Decision != api.NeedsApproval {
		r.t.Fatalf("%s is %s: %v", action, d.Decision, d.Reasons)
	}
	return d.Intent
}

// Do proposes and approves an action, and fails the test unless the intent ends in the state want.
func (r Repo) Do(action string, args Object, want api.State) api.Intent {
	r.t.Helper()
	return r.wantState(r.Approve(r.waiting(action, args)), want)
}

func (r Repo) wantState(i api.Intent, want api.State) api.Intent {
	r.t.Helper()
	if i.State != want {
		r.t.Fatalf("%s is %s, want %s: %v %+v", i.Action, i.State, want, i.Reasons, i.Attempts)
	}
	return i
}

// Blocked checks that a proposal is blocked for exactly one reason, whose message contains text.
func (r Repo) Blocked(action string, args Object, text string) {
	r.t.Helper()
	d := r.Ask(action, args)
	d.Reasons = slices.DeleteFunc(d.Reasons, func(why api.Reason) bool { return why.Code == api.ApprovalRequired })
	if d.Decision != api.Blocked || len(d.Reasons) != 1 || !strings.Contains(d.Reasons[0].Message, text) {
		r.t.Errorf("%s %v is %s: %v, want it blocked with %q", action, args, d.Decision, d.Reasons, text)
	}
}

// Read checks that the JSON result of a read contains each of parts, and returns that result.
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

// As calls a path under the repository as the given account, and returns the response.
func (r Repo) As(call Call, method, path string, body Object) (reply Object) {
	r.t.Helper()
	call(r.t, method, "/repos/"+r.Name+path, body, &reply)
	return reply
}

// Issue opens an issue as the other account, and returns its number.
func (r Repo) Issue() any {
	r.t.Helper()
	return r.As(r.Other, "POST", "/issues", Object{"title": "Theirs", "body": "Their words"})["number"]
}

// Pull opens a pull request from a new branch as the other account, and returns the arguments that would merge it.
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

// count returns how many items on the first page of a listing start with agentText.
func (r Repo) count(path string) (n int) {
	r.t.Helper()
	var all []struct{ Body string }
	r.Other(r.t, "GET", "/repos/"+r.Name+path, nil, &all)
	for _, item := range all {
		if strings.HasPrefix(item.Body, agentText) {
			n++
		}
	}
	return n
}

func at(kind string, number any, more ...string) string {
	return fmt.Sprintf("/%s/%v%s", kind, number, strings.Join(more, ""))
}

// result returns one field of an intent's result.
func (r Repo) result(i api.Intent, field string) any {
	r.t.Helper()
	var all map[string]json.RawMessage
	servertest.Check(r.t, json.Unmarshal(i.Result, &all))
	return strings.Trim(string(all[field]), `"`)
}
