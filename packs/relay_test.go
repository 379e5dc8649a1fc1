package packs_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

type object = map[string]any

// message is a JSON-RPC message, as far as a relay must understand it.
type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments object
	}
}

// upstream answers one message of MCP. It gives nil for a notification.
type upstream func(request []byte) (reply []byte)

// mishap is what the line does to a call.
type mishap int

const (
	requestLost mishap = iota + 1
	replyLost
)

// relay is the line between Doorsill and a server. It counts calls, and can lose one.
type relay struct {
	server upstream

	mu      sync.Mutex
	calls   int
	tool    string
	mishap  mishap
	between func()
}

// spoil befalls the next real call of a tool. Between, if any, runs just before that call goes on.
func (r *relay) spoil(tool string, m mishap, between func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tool, r.mishap, r.between = tool, m, between
}

func (r *relay) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls
}

func (r *relay) fate(m message) mishap {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.Method != "tools/call" {
		return 0
	}
	r.calls++
	if m.Params.Name != r.tool || m.Params.Arguments["dryRun"] == true {
		return 0
	}
	r.tool = ""
	if r.between != nil {
		r.between()
	}
	return r.mishap
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var m message
	body, _ := io.ReadAll(request.Body)
	if json.Unmarshal(body, &m) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	var reply []byte
	fate := r.fate(m)
	if fate != requestLost {
		reply = r.server(body)
	}
	if fate != 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	if reply == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	_, _ = w.Write(reply) // the caller may have gone
}

// npm starts one of the pinned reference servers.
func npm(t *testing.T, name string, env []string, args ...string) upstream {
	script := filepath.Join("..", "e2e", "node_modules", "@modelcontextprotocol", name, "dist", "index.js")
	return node(t, name, script, env, args...)
}

func node(t *testing.T, name, script string, env []string, args ...string) upstream {
	if _, err := exec.LookPath("node"); err != nil {
		prerequisite.Missing(t, "Node is not installed")
	}
	if _, err := os.Stat(script); err != nil {
		prerequisite.Missing(t, "%s is not installed; run npm ci in e2e", name)
	}
	return child(t, env, "node", append([]string{script}, args...)...)
}

// child starts a server that speaks over its standard streams, and asks it one thing at a time.
func child(t *testing.T, env []string, program string, args ...string) upstream {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	in, out := Must(cmd.StdinPipe())(t), bufio.NewReader(Must(cmd.StdoutPipe())(t))
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	var mu sync.Mutex
	return func(request []byte) []byte {
		mu.Lock()
		defer mu.Unlock()
		var asked message
		if _, err := in.Write(append(request, '\n')); err != nil || json.Unmarshal(request, &asked) != nil || asked.ID == nil {
			return nil
		}
		for {
			var said message
			if line, err := out.ReadBytes('\n'); err != nil || json.Unmarshal(line, &said) == nil && said.Method == "" {
				return line
			}
		}
	}
}
