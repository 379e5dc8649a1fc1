package github_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/testkit/forgetest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

type object = forgetest.Object

// fakeGitHub implements GitHub's REST API of 2022-11-28 as documented. It deduplicates only where GitHub does.
type fakeGitHub struct {
	URL string

	mu           sync.Mutex
	serial       int
	repositories map[string]*repository
}

// accounts holds the users, keyed by token.
var accounts = map[string]object{
	"owner-token":     {"id": 1, "login": "octo", "type": "User"},
	"account-token":   {"id": 2, "login": "machine", "type": "User"},
	"app-token":       {"id": 3, "login": "gate[bot]", "type": "Bot"},
	"other-app-token": {"id": 4, "login": "stale[bot]", "type": "Bot"},
}

// request is one call about a repository.
type request struct {
	*http.Request
	*repository
	github *fakeGitHub
	user   object
	sent   object
	header http.Header
}

// refusal is an answer other than success.
type refusal struct {
	status  int
	message string
}

var notFound = refusal{http.StatusNotFound, "Not Found"}

// created is an answer with the status 201.
type created object

func startFakeGitHub(t *testing.T) *fakeGitHub {
	h, mux := &fakeGitHub{repositories: map[string]*repository{}}, http.NewServeMux()
	mux.HandleFunc("GET /user", h.serve(func(r request) any {
		if r.user["type"] == "Bot" {
			return refusal{http.StatusForbidden, "Resource not accessible by integration"}
		}
		return r.user
	}))
	for _, routes := range []map[string]func(request) any{gitRoutes, issueRoutes} {
		for route, answer := range routes {
			method, path, _ := strings.Cut(route, " ")
			mux.HandleFunc(method+" /repos/{owner}/{repo}"+path, h.serve(answer))
		}
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	h.URL = server.URL
	return h
}

func (h *fakeGitHub) serve(route func(request) any) http.HandlerFunc {
	return func(w http.ResponseWriter, call *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.serial++
		r := request{Request: call, github: h, header: w.Header(), user: accounts[strings.TrimPrefix(call.Header.Get("Authorization"), "Bearer ")]}
		r.repository = h.repositories[strings.ToLower(call.PathValue("owner")+"/"+call.PathValue("repo"))]
		_ = json.NewDecoder(call.Body).Decode(&r.sent)
		var answer any
		switch {
		case r.user == nil:
			answer = refusal{http.StatusUnauthorized, "Bad credentials"}
		case call.Header.Get("X-GitHub-Api-Version") != "2022-11-28":
			answer = refusal{http.StatusBadRequest, "This server knows one version"}
		case r.repository == nil && call.PathValue("repo") != "":
			answer = notFound
		default:
			answer = route(r)
		}
		switch answer := answer.(type) {
		case nil:
			w.WriteHeader(http.StatusNoContent)
		case string:
			_, _ = fmt.Fprint(w, answer)
		case refusal:
			reply(w, answer.status, object{"message": answer.message})
		case created:
			reply(w, http.StatusCreated, answer)
		default:
			reply(w, http.StatusOK, answer)
		}
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// now returns the fake time, which each request advances by a second.
func (h *fakeGitHub) now() string {
	return time.Date(2026, 1, 1, 0, 0, h.serial, 0, time.UTC).Format(time.RFC3339)
}

func (r request) text(field string) string { text, _ := r.sent[field].(string); return text }

func number(text string) int { n, _ := strconv.Atoi(text); return n }

// page returns one page of a listing, and sets the Link header to the next.
func (r request) page(all []object) []object {
	query := r.URL.Query()
	size, page := min(cmp.Or(number(query.Get("per_page")), 30), 100), cmp.Or(number(query.Get("page")), 1)
	if page*size < len(all) {
		query.Set("page", strconv.Itoa(page+1))
		r.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	return append([]object{}, all[min((page-1)*size, len(all)):min(page*size, len(all))]...)
}

func merge(objects ...object) object {
	all := object{}
	for _, o := range objects {
		maps.Copy(all, o)
	}
	return all
}

func (h *fakeGitHub) as(token string) forgetest.Call {
	return func(t testing.TB, method, path string, body, into any) {
		t.Helper()
		call := Must(http.NewRequestWithContext(t.Context(), method, h.URL+path, bytes.NewReader(Must(json.Marshal(body))(t))))(t)
		call.Header.Set("Authorization", "Bearer "+token)
		call.Header.Set("X-GitHub-Api-Version", "2022-11-28")
		answer, err := http.DefaultClient.Do(call)
		Check(t, err)
		defer answer.Body.Close()
		if answer.StatusCode/100 != 2 {
			t.Fatalf("%s %s: %s", method, path, answer.Status)
		}
		Check(t, json.NewDecoder(answer.Body).Decode(into))
	}
}

func (h *fakeGitHub) forge(token string) forgetest.Forge {
	return forgetest.Forge{
		Pack: "github", URL: h.URL, Token: token, Own: h.as(token), Other: h.as("owner-token"),
		Page: 30, Methods: []string{"merge", "squash", "rebase"},
		Merge: func(t testing.TB, name string, number any) {
			h.as("owner-token")(t, "PUT", fmt.Sprintf("/repos/%s/pulls/%v/merge", name, number), object{}, new(object))
		},
		Repository: func(testing.TB) string {
			h.mu.Lock()
			defer h.mu.Unlock()
			name := fmt.Sprint("octo/project", len(h.repositories))
			h.repositories[name] = newRepository(name, len(h.repositories)+1)
			return name
		},
		Commit: func(_ testing.TB, name, branch, path, content string) (sha string) {
			h.with(name, func(r *repository) { sha = r.commit(branch, map[string]string{path: content}).sha })
			return sha
		},
		Head: func(_ testing.TB, name, branch string) (sha string) {
			h.with(name, func(r *repository) { sha = r.branches[branch].sha })
			return sha
		},
	}
}

// with gives a test direct access to a repository, under the lock.
func (h *fakeGitHub) with(name string, do func(*repository)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do(h.repositories[name])
}
