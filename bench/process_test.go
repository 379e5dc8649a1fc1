package bench

import (
	"bufio"
	"cmp"
	"context"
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

	"github.com/doorsill/doorsill/api"
	doorsill "github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/server/servertest"
)

// TestMain is also each process that is measured. That prints its URL and token, and ends when its input does.
func TestMain(m *testing.M) {
	role := os.Getenv("BENCH_ROLE")
	if role == "" {
		m.Run()
		return
	}
	url, token, err := serve(context.Background(), role, os.Getenv("TARGET"), os.Getenv("DATABASE"), os.Getenv("DATA"))
	if err != nil {
		log.Fatal(err)
	}
	if path := os.Getenv("PROFILE"); path != "" && role == "doorsill" {
		f, err := os.Create(path)
		if err != nil || pprof.StartCPUProfile(f) != nil {
			log.Fatal("no profile can be written to ", path)
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Println(url, token)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func serve(ctx context.Context, role, target, database, data string) (url, token string, err error) {
	where, handler := cmp.Or(database, filepath.Join(data, "effects.db")), http.Handler(nil)
	switch role {
	case "target":
		handler = Bank()
	case "floor":
		handler, err = Floor(ctx, target, where)
	case "dbos":
		handler, err = DBOS(ctx, target, where)
	default:
		const anyPort = "127.0.0.1:0"
		s, err := server.Start(ctx, server.Config{
			Release: "doorsill.yaml", Data: data, Database: database, Environ: os.Environ(), Listen: server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort},
		})
		if err != nil {
			return "", "", err
		}
		grant, err := doorsill.Operator{URL: s.URLs.Operator, Token: s.AdminToken}.IssueGrant(ctx, api.NewGrant{
			TTL: api.Duration(24 * time.Hour), Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"pay"}, Resources: []string{"invoice:*"}},
		})
		return s.URLs.Agent, grant.Token, err
	}
	return httptest.NewServer(handler).URL, "", err
}

// process is a target, or a system in front of one.
type process struct {
	url, token, data string
	// stop gives the CPU time that it has taken.
	stop func() time.Duration
}

func start(t testing.TB, role string, environ ...string) process {
	t.Helper()
	p, command := process{data: t.TempDir()}, exec.Command(os.Args[0])
	command.Env, command.Stderr = append(append(os.Environ(), "BENCH_ROLE="+role, "DATA="+p.data), environ...), os.Stderr
	input, output := Must(command.StdinPipe())(t), Must(command.StdoutPipe())(t)
	Check(t, command.Start())
	p.stop = sync.OnceValue(func() time.Duration {
		_, _ = input.Close(), command.Wait()
		return command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	})
	t.Cleanup(func() { p.stop() })
	p.url, p.token, _ = strings.Cut(strings.TrimSpace(Must(bufio.NewReader(output).ReadString('\n'))(t)), " ")
	return p
}
