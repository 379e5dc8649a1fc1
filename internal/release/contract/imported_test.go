package contract_test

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

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// toolServer is an MCP server with the tools of testdata/tools.json. It records the arguments of each
// successful call.
type toolServer struct {
	sync.Mutex
	tools []byte
	calls []string
}

func (s *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments json.RawMessage }
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	s.Lock()
	defer s.Unlock()
	result := "{}"
	switch {
	case m.Method == "initialize":
		result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`
	case m.Method == "tools/list":
		result = fmt.Sprintf(`{"tools":%s}`, s.tools)
	case strings.Contains(string(m.Params.Arguments), "missing"):
		result = `{"content":[{"type":"text","text":"{\"ok\":false}"}]}`
	case m.Method == "tools/call":
		s.calls = append(s.calls, regexp.MustCompile(`[0-9a-f-]{36}`).ReplaceAllString(string(m.Params.Arguments), "UUID"))
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
}

func TestToolsImportedByVersion010StillRun(t *testing.T) {
	tools := &toolServer{tools: servertest.Must(os.ReadFile("testdata/tools.json"))(t)}
	target := httptest.NewServer(tools)
	t.Cleanup(target.Close)
	site := servertest.Start(t, server.Config{})
	file := string(servertest.Must(os.ReadFile("testdata/tools-0.1.0.yaml"))(t))
	serve := func(edits ...string) {
		site.Serve(file, append(edits, "http://tools.test", target.URL, "then: approve\n    approvers:\n      self: true",
			"then: allow")...)
	}
	call := func(tool, args, want string) {
		t.Helper()
		outcome := servertest.Outcome(site.Propose(api.Proposal{Action: "up." + tool, Args: []byte(args)}, servertest.Patience))
		tools.Lock()
		defer tools.Unlock()
		servertest.Want(t, want, outcome, tools.calls)
		tools.calls = nil
	}
	serve()
	call("update", `{"id":"1","title":"a","owner":{"name":"b"}}`, `200 reported [{"id":"1","owner":{"name":"b"},"title":"a"}]`)
	call("update", `{"id":"1","title":"a","priority":"medium","colour":null}`,
		`200 reported [{"colour":null,"id":"1","priority":"medium","title":"a"}]`)
	call("update", `{"id":"missing","title":"a"}`, "202 escalated []")
	call("refund", `{"cents":1}`, `200 reported [{"cents":1,"idempotency_key":"UUID"}]`)
	call("refund", `{"cents":1}`, "200 reported []")
	call("refund", `{"cents":2,"idempotency_key":"mine"}`, `200 reported [{"cents":2,"idempotency_key":"mine"}]`)
	for _, action := range servertest.Must(site.Agent.Actions(t.Context()))(t).Actions {
		servertest.Want(t, "false", strings.Contains(string(action.Input), "idempotency_key"))
	}

	// A default that the user has changed is never silently ignored.
	serve("version: 1", "version: 1\nrekey: [up.update]", "default: medium", "default: low")
	call("update", `{"id":"2","title":"a"}`, "403 contract_changed []")
	serve("version: 1", "version: 1\nrekey: [up.update]", "default: medium", "default: low", "[title, id]", "[title, id, priority]")
	call("update", `{"id":"2","title":"a"}`, `200 reported [{"id":"2","priority":"low","title":"a"}]`)
	serve("version: 1", "version: 1\nrekey: [up.update]", "default: medium", "default: low", "  up.update:\n",
		"  up.update:\n    summary: Set ${{ args.priority }}\n")
	call("update", `{"id":"3","title":"a"}`, `200 reported [{"id":"3","priority":"low","title":"a"}]`)
}
