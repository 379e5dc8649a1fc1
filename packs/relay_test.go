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

// upstream answers one MCP message. It returns nil for a notification.
type upstream func(request []byte) (reply []byte)

// networkFault says which part of a call the relay loses. Zero means neither.
type networkFault int

const (
	requestLost networkFault = iota + 1
	replyLost
)

// relay is a proxy between Doorsill and an MCP server. It counts calls, and can lose one.
type relay struct {
	server upstream

	mu           sync.Mutex
	calls        int
	tool         string
	networkFault networkFault
	between      func()
}

// injectFault applies a fault to the next call of a tool that is not a dry run. If between is not nil, it runs just
// before that call is forwarded.
func (r *relay) injectFault(tool string, m networkFault, between func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tool, r.networkFault, r.between = tool, m, between
}

func (r *relay) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls
}

func (r *relay) faultFor(m message) networkFault {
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
	return r.networkFault
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var m message
	body, _ := io.ReadAll(request.Body)
	if json.Unmarshal(body, &m) != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	var reply []byte
	faultFor := r.faultFor(m)
	if faultFor != requestLost {
		reply = r.server(body)
	}
	if faultFor != 0 {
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

// child starts an MCP server on stdio, and sends it one request at a time.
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
		_, err := in.Write(append(request, '\n'))
		if err != nil || json.Unmarshal(request, &asked) != nil || asked.ID == nil {
			return nil
		}
		for {
			var said message
			line, err := out.ReadBytes('\n')
			if err != nil || json.Unmarshal(line, &said) == nil && said.Method == "" {
				return line
			}
		}
	}
}
