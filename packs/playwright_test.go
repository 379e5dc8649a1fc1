package packs_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// playwright starts the real server, whose browser reaches only loopback. It may write files in the folder.
func playwright(t *testing.T, f folder) upstream {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		prerequisite.Missing(t, "this test needs chromium on PATH")
	}
	f.put("config.json", `{"browser": {"launchOptions": {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]}}}`)
	return node(t, "@playwright/mcp", filepath.Join("..", "e2e", "node_modules", "@playwright", "mcp", "cli.js"), nil,
		"--headless", "--isolated", "--no-sandbox", "--executable-path", chromium, "--config", f.at("config.json"),
		"--caps", "vision,pdf,devtools,storage", "--output-dir", string(f))
}

// shop has a list of rows on every page. The button of a row posts to PAGE/ROW, and removes the row.
type shop struct {
	mu    sync.Mutex
	posts []string
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == http.MethodPost {
		s.posts = append(s.posts, r.URL.Path)
	}
	w.Header().Set("Content-Type", "text/html")
	for _, row := range []string{"a", "b", "c"} {
		_, _ = fmt.Fprintf(w, `<li>Row %s <button onclick="fetch(location.pathname + '/%[1]s', {method: 'POST'}); this.parentNode.remove()">Delete</button></li>`, row)
	}
	_, _ = fmt.Fprint(w, `<button id="ask" onclick="confirm('Sure?')">Ask</button><button id="off" disabled>Off</button>`)
}

func (s *shop) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.posts)
}

func TestPlaywright(t *testing.T) {
	t.Parallel()
	f, ledger := folder(t.TempDir()), new(shop)
	web := httptest.NewServer(ledger)
	t.Cleanup(web.Close)
	s := serve(t, "playwright", playwright(t, f), "")
	open := func(s *site, page string) {
		s.approveAndWant(s.pending("browser_navigate", object{"url": web.URL + page}), api.Reported)
	}
	first := object{"target": "li:first-child button"}

	s.run("a click does not land on another page", func(s *site) {
		open(s, "/draft")
		click := s.pending("browser_click", first)
		s.wantContains(click.Summary+string(click.Review.Notes), web.URL+"/draft", "Row a")
		open(s, "/production")
		s.approveAndWant(click, api.Stopped, "state_changed", "/production")
		Want(s, "[]", ledger)
	})
	s.run("nor on another row", func(s *site) {
		snapshot, _ := s.callRead("browser_snapshot", object{})
		ref := regexp.MustCompile(`Delete\\" \[ref=(\w+)`).FindStringSubmatch(snapshot)[1]
		click := s.pending("browser_click", first)
		s.approveAndWant(s.pending("browser_click", object{"target": ref}), api.Reported)
		s.approveAndWant(click, api.Stopped, "state_changed", "Row b")
		Want(s, "[/production/a]", ledger)
	})
	s.run("an error that came before any input holds nothing up", func(s *site) {
		s.approveAndWant(s.pending("browser_click", object{"target": "#none"}), api.Failed, "does not match")
		s.approveAndWant(s.pending("browser_click", object{"target": "button"}), api.Failed, "strict mode")
		s.approveAndWant(s.pending("browser_click", object{"target": "#off"}), api.Failed, "Timeout")
		s.approveAndWant(s.pending("browser_click", object{"target": "#ask"}), api.Reported)
		s.approveAndWant(s.pending("browser_click", first), api.Failed, "modal state")
		s.approveAndWant(s.pending("browser_handle_dialog", object{"accept": false}), api.Reported)
		Want(s, "[/production/a]", ledger)
	})
	s.run("a read writes no file without approval", func(s *site) {
		open(s, "/draft")
		f.put("notes.md", "mine")
		args := object{"filename": f.at("notes.md")}
		for _, tool := range []string{"browser_snapshot", "browser_take_screenshot", "browser_console_messages", "browser_network_requests"} {
			s.wantRefused(tool, args, "403 precondition_failed", tool+"_to_file")
		}
		s.pending("browser_pdf_save", args)
		s.pending("browser_storage_state", args)
		saving := s.pending("browser_snapshot_to_file", args)
		Want(s, "mine", f.get("notes.md"))
		s.approveAndWant(saving, api.Reported)
		s.wantContains(f.get("notes.md"), "Row a")
	})
	s.run("a site that is down", func(s *site) {
		closed := httptest.NewServer(ledger)
		closed.Close()
		s.approveAndWant(s.pending("browser_navigate", object{"url": closed.URL}), api.Failed, "ERR_CONNECTION_REFUSED")
	})
}
