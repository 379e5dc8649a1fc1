package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/cli"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// TestMain also runs as each measured process, when BENCH_ROLE is set. Such a process prints its URLs, and exits when
// its standard input closes.
func TestMain(m *testing.M) {
	role := os.Getenv("BENCH_ROLE")
	if role == "" {
		m.Run()
		return
	}
	ctx, end := context.WithCancel(context.Background())
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); end() }()
	if err := serve(ctx, role, os.Getenv("TARGET"), os.Getenv("DATABASE"), os.Getenv("DATA")); err != nil {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, role, target, database, data string) (err error) {
	where, handler := cmp.Or(database, filepath.Join(data, "effects.db")), Bank()
	switch role {
	case "doorsill":
		return serveDoorsill(ctx, database, data)
	case "floor":
		handler, err = Floor(ctx, target, where)
	case "dbos":
		handler, err = DBOS(ctx, target, where)
	}
	if err == nil {
		fmt.Printf("{\"agent\": %q}\n", httptest.NewServer(handler).URL)
		<-ctx.Done()
	}
	return err
}

// serveDoorsill runs doorsill serve. It writes a CPU profile if PROFILE names a file.
func serveDoorsill(ctx context.Context, database, data string) error {
	if path := os.Getenv("PROFILE"); path != "" {
		f, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	args := []string{"serve", "--json", "--log-level", "warn", "--config", filepath.Join(data, "doorsill.yaml"), "--data", data}
	if database != "" {
		args = append(args, "--database", database)
	}
	for _, door := range []string{"agent", "worker", "operator"} {
		args = append(args, "--"+door+"-addr", "127.0.0.1:0")
	}
	code := cli.Run(ctx, cli.Process{Args: args, Environ: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr})
	if code != 0 {
		return fmt.Errorf("doorsill serve exited with %d", code)
	}
	return nil
}

// process is a target, or a system in front of one.
type process struct {
	Agent, Operator string
	startup         time.Duration
	// stop stops the process, and returns its CPU time and, on Linux, its peak resident memory in MB.
	stop func() (time.Duration, float64)
}

func start(t testing.TB, role string, environ ...string) (p process) {
	t.Helper()
	command, began := exec.Command(os.Args[0]), time.Now()
	command.Env, command.Stderr = append(append(os.Environ(), "BENCH_ROLE="+role), environ...), os.Stderr
	input, output := Must(command.StdinPipe())(t), Must(command.StdoutPipe())(t)
	Check(t, command.Start())
	p.stop = sync.OnceValues(func() (time.Duration, float64) {
		var kB float64
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(peak, &kB)
		_, _ = input.Close(), command.Wait()
		return command.ProcessState.UserTime() + command.ProcessState.SystemTime(), kB / 1024
	})
	t.Cleanup(func() { p.stop() })
	Check(t, json.NewDecoder(output).Decode(&p))
	p.startup = time.Since(began)
	return p
}

func get(t testing.TB, url string, into any) {
	Check(t, json.Unmarshal(Must(call(t.Context(), http.MethodGet, url, "", nil))(t), into))
}
