package openapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// notebook implements the API in the example of docs/openapi.md, with one note.
type notebook struct {
	sync.Mutex
	note   map[string]any
	writes int
	// failure is the failure to inject into the next write.
	failure string
}

func (n *notebook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.Lock()
	defer n.Unlock()
	tag := fmt.Sprintf(`"%d"`, n.writes)
	if r.Header.Get("Authorization") != "Bearer "+servertest.Secret || r.URL.Path != "/v1/notes/7" {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	if r.Method == http.MethodGet {
		w.Header().Set("ETag", tag)
		_ = json.NewEncoder(w).Encode(n.note)
		return
	}
	failure := n.failure
	n.failure = ""
	switch {
	case failure == "request lost":
		panic(http.ErrAbortHandler)
	case failure == "overtaken" || r.Header.Get("If-Match") != tag:
		w.WriteHeader(http.StatusPreconditionFailed)
		return
	case failure != "ignored":
		_ = json.NewDecoder(r.Body).Decode(&n.note)
		n.writes++
	}
	if failure == "reply lost" {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(http.StatusNoContent)
}

func TestDocsExampleMatchesDraftAndRuns(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").
		FindAllStringSubmatch(string(servertest.Must(os.ReadFile("../../../../docs/openapi.md"))(t)), -1)
	drafts := imported(t, blocks[0][1], openapi.Options{Filter: openapi.Filter{Operations: []string{"replace"}}})
	if !strings.HasSuffix(string(drafts.Release), "\n"+blocks[1][1]) {
		t.Errorf("docs/openapi.md does not show the contract that is drafted:\n%s", drafts.Release)
	}
	book := &notebook{note: map[string]any{"id": 7, "text": "first"}}
	target := httptest.NewServer(book)
	defer target.Close()
	site := servertest.Start(t, server.Config{})
	site.Serve(reviewed([]byte(blocks[1][1]), "notes.replace"), "https://notes.example.com", target.URL, "NOTES_TOKEN", "SECRET")
	for _, step := range [][2]string{
		{"none", "200 verified 1 none"},
		{"reply lost", "200 verified 2 reply lost"},
		{"request lost", "200 verified 3 request lost"},
		{"overtaken", "424 failed 3 request lost"},
		{"ignored", "202 escalated 3 request lost"},
	} {
		book.Lock()
		book.failure = step[0]
		book.Unlock()
		outcome := servertest.Outcome(propose(site, "notes.replace", `{"id":7,"text":%q}`, step[0]))
		book.Lock()
		servertest.Want(t, step[1], outcome, book.writes, book.note["text"])
		book.Unlock()
	}
}
