package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/internal/server"
)

// replica is one doorsill serve, through all its lives.
type replica struct {
	t       *testing.T
	command func() *exec.Cmd
	log     *os.File
	process *exec.Cmd
	stdout  io.Reader
	// doors is nil while it is down, so that nothing is sent to whatever takes its ports.
	doors atomic.Pointer[server.Doors]
}

func newReplica(ctx context.Context, t *testing.T, number int, binary, folder, database, bank string) *replica {
	log, err := os.Create(filepath.Join(folder, fmt.Sprint(number, ".log")))
	must(t, err)
	r := &replica{t: t, log: log}
	r.command = func() *exec.Cmd {
		c := exec.CommandContext(ctx, binary, "serve", "--json", "--config", "testdata/doorsill.yaml", "--data", folder,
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

func (r *replica) launch() {
	c := r.command()
	stdout, err := c.StdoutPipe()
	must(r.t, err)
	must(r.t, c.Start())
	r.process, r.stdout = c, stdout
}

// start returns once the doors are open.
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

func (r *replica) logged() string {
	text, _ := os.ReadFile(r.log.Name())
	return string(text)
}

func tail(text string) string { return text[max(len(text)-3000, 0):] }
