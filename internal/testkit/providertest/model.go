package providertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
)

// Model is a fake model server. It answers a request at any provider's path with the next reply of its script.
type Model struct {
	URL string

	mu       sync.Mutex
	script   []Reply
	requests []json.RawMessage
}

// Serve starts a model that ends with the test.
func Serve(t testing.TB, script ...Reply) *Model {
	m := &Model{script: script}
	server := httptest.NewServer(http.HandlerFunc(m.answer))
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// Requests returns the body of each request that the model has answered.
func (m *Model) Requests() []json.RawMessage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.requests
}

var routes = map[string]api.Format{
	"completions": api.OpenAIChat, "responses": api.OpenAIResponses, "messages": api.Anthropic,
	"generateContent": api.Gemini, "streamGenerateContent": api.Gemini,
}

func (m *Model) answer(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Stream bool }
	body, _ := io.ReadAll(r.Body)
	route := path.Base(strings.ReplaceAll(r.URL.Path, ":", "/"))
	m.mu.Lock()
	defer m.mu.Unlock()
	turn, f := len(m.requests), routes[route]
	if json.Unmarshal(body, &asked) != nil || f == "" || turn == len(m.script) {
		http.Error(w, fmt.Sprintf("the script has no reply %d at %s, or the request is not JSON", turn+1, r.URL.Path), http.StatusBadRequest)
		return
	}
	m.requests = append(m.requests, body)
	reply := m.script[turn]
	reply.ID = fmt.Sprint("reply_", turn+1)
	for _, before := range m.script[:turn] {
		reply.earlier += len(before.Calls)
	}
	kind, encode := "application/json", reply.Whole
	if asked.Stream || route == "streamGenerateContent" {
		kind, encode = "text/event-stream", reply.Stream
	}
	w.Header().Set("Content-Type", kind)
	_, _ = w.Write(encode(f))
}
