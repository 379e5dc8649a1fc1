package giteatest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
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
	request.SetBasicAuth(s.Token, "")
	reply, err := http.DefaultClient.Do(request)
	check(t, err)
	defer reply.Body.Close()
	answer, err = io.ReadAll(reply.Body)
	check(t, err)
	return reply.StatusCode, answer
}

// Repository makes a public repository whose branch main holds a README.md, and gives its
// full name, such as keeper/project1. Git reaches it at URL/keeper/project1.git.
func (s *Server) Repository(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("project", s.names.Add(1))
	s.Call(t, "POST", "/user/repos", map[string]any{"name": name, "auto_init": true, "readme": "Default", "default_branch": "main"}, nil)
	return Admin + "/" + name
}

// Commit adds a new file to a branch, which it makes from main if need be, and gives the commit's id.
func (s *Server) Commit(t testing.TB, repository, branch, path, content string) string {
	t.Helper()
	change := map[string]any{"branch": branch, "message": "Add " + path, "content": []byte(content)}
	if status, _ := s.Try(t, "GET", "/repos/"+repository+"/branches/"+branch, nil); status == http.StatusNotFound {
		change["branch"], change["new_branch"] = "main", branch
	}
	var reply struct{ Commit struct{ SHA string } }
	s.Call(t, "POST", "/repos/"+repository+"/contents/"+path, change, &reply)
	return reply.Commit.SHA
}

// Head gives the id of a branch's newest commit.
func (s *Server) Head(t testing.TB, repository, branch string) string {
	t.Helper()
	var reply struct{ Commit struct{ ID string } }
	s.Call(t, "GET", "/repos/"+repository+"/branches/"+branch, nil, &reply)
	return reply.Commit.ID
}
