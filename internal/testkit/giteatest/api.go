package giteatest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
)

// Call calls a path under /api/v1 with the server's token, and fails the test unless the status is 2xx.
// It sends body and fills reply as JSON. Either may be nil.
func (s *Server) Call(t testing.TB, method, path string, body, reply any) {
	t.Helper()
	status, answer := s.Try(t, method, path, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: status %d: %s", method, path, status, answer)
	}
	if reply != nil {
		check(t, json.Unmarshal(answer, reply))
	}
}

// Try is [Server.Call] for a call that may be refused.
func (s *Server) Try(t testing.TB, method, path string, body any) (status int, answer []byte) {
	t.Helper()
	var sent []byte
	if body != nil {
		var err error
		sent, err = json.Marshal(body)
		check(t, err)
	}
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+"/api/v1"+path, bytes.NewReader(sent))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(s.Login, cmp.Or(s.Token, password))
	reply, err := http.DefaultClient.Do(request)
	check(t, err)
	defer reply.Body.Close()
	answer, err = io.ReadAll(reply.Body)
	check(t, err)
	return reply.StatusCode, answer
}

// User creates a user who is not an admin, and returns a Server that calls as that user with a token of these scopes.
func (s *Server) User(t testing.TB, scopes ...string) *Server {
	t.Helper()
	user := &Server{URL: s.URL, Login: fmt.Sprint("user", s.names.Add(1)), names: s.names}
	s.Call(t, "POST", "/admin/users", map[string]any{
		"username": user.Login, "email": user.Login + "@example.com", "password": password, "must_change_password": false,
	}, nil)
	var token struct{ SHA1 string }
	user.Call(t, "POST", "/users/"+user.Login+"/tokens", map[string]any{"name": "test", "scopes": scopes}, &token)
	user.Token = token.SHA1
	return user
}

// Repository creates a public repository with a README.md on main, and returns its full name, such as keeper/project1.
// Git reaches it at URL/keeper/project1.git.
func (s *Server) Repository(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("project", s.names.Add(1))
	s.Call(t, "POST", "/user/repos", map[string]any{"name": name, "auto_init": true, "readme": "Default", "default_branch": "main"}, nil)
	return s.Login + "/" + name
}

// Commit adds a new file to a branch, creating the branch from main if needed, and returns the commit's id.
func (s *Server) Commit(t testing.TB, repository, branch, path, content string) string {
	t.Helper()
	change := map[string]any{"branch": branch, "message": "Add " + path, "content": []byte(content)}
	if status, _ := s.Try(t, "GET", "/repos/"+repository+"/branches/"+escape(branch), nil); status == http.StatusNotFound {
		change["branch"], change["new_branch"] = "main", branch
	}
	var reply struct{ Commit struct{ SHA string } }
	s.Call(t, "POST", "/repos/"+repository+"/contents/"+escape(path), change, &reply)
	return reply.Commit.SHA
}

// Head returns the id of a branch's latest commit.
func (s *Server) Head(t testing.TB, repository, branch string) string {
	t.Helper()
	var reply struct{ Commit struct{ ID string } }
	s.Call(t, "GET", "/repos/"+repository+"/branches/"+escape(branch), nil, &reply)
	return reply.Commit.ID
}

func escape(path string) string { return (&url.URL{Path: path}).EscapedPath() }
