package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

// replica is one doorsill serve process, across its restarts.
type replica struct {
	t       *testing.T
	command func() *exec.Cmd
	log     *os.File
	process *exec.Cmd
	stdout  io.Reader
	// doors is nil while it is down, so that nothing is sent to whatever takes its ports.
	doors atomic.Pointer[server.Doors]
	// link is the replica's proxy to the database, in tests that break the network.
	link *pgtest.Proxy
}

func newReplica(ctx context.Context, t *testing.T, number int, binary, folder, database, bank string) *replica {
	log, err := os.Create(filepath.Join(folder, fmt.Sprint(number, ".log")))
	must(t, err)
	r := &replica{t: t, log: log}
	r.command = func() *exec.Cmd {
		c := exec.CommandContext(ctx, binary, "serve", "--json", "--config", "testdata/doorsill.yaml",
			"--data", dataFolder(folder, number), "--signing-key", filepath.Join(folder, server.SigningKeyFile),
			"--agent-addr", "127.0.0.1:0", "--worker-addr", "127.0.0.1:0", "--operator-addr", "127.0.0.1:0")
		if database != "" {
			c.Args = append(c.Args, "--database", database)
		}
		c.Env, c.Stderr = []string{"BANK_URL=" + bank, fmt.Sprint("REPLICA=", number)}, log
		return c
	}
	t.Cleanup(func() {
		if r.process != nil {
			_, _ = r.process.Process.Kill(), r.process.Wait()
		}
		_ = log.Close()
	})
	return r
}

func dataFolder(folder string, number int) string { return filepath.Join(folder, fmt.Sprint(number)) }

func (r *replica) launch() {
	c := r.command()
	stdout, err := c.StdoutPipe()
	must(r.t, err)
	must(r.t, c.Start())
	r.process, r.stdout = c, stdout
}

// start launches the replica, and returns once it is listening.
func (r *replica) start() {
	r.launch()
	var doors server.Doors
	if err := json.NewDecoder(r.stdout).Decode(&doors); err != nil {
		r.t.Fatalf("the server did not start: %v\n%s", err, tail(r.logged()))
	}
	r.doors.Store(&doors)
}

func (r *replica) kill() {
	r.doors.Store(nil)
	_, _ = r.process.Process.Kill(), r.process.Wait()
	if r.process.ProcessState.Exited() {
		r.t.Errorf("the server had ended by itself: %v\n%s", r.process.ProcessState, tail(r.logged()))
	}
}

// readiness is the status of the agent door's /readyz, or zero if it gives none.
func (r *replica) readiness(ctx context.Context) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.doors.Load().Agent+"/readyz", nil)
	must(r.t, err)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	_ = reply.Body.Close()
	return reply.StatusCode
}

func (r *replica) logged() string {
	text, _ := os.ReadFile(r.log.Name())
	return string(text)
}

func tail(text string) string { return text[max(len(text)-3000, 0):] }
