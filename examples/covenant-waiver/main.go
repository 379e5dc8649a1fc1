// Covenant-waiver runs one case from start to end with three agents: a document reader over MCP, a reasoning runtime
// through the provider door, and a remote specialist over A2A. Start reading at demo.go.
package main

import (
	"context"
	_ "embed" // the release
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
)

//go:embed doorsill.yaml
var release []byte

const caseID, purpose = "waiver-7", "covenant-review"

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	var err error
	if format := os.Getenv(runtimeFormat); format != "" {
		err = runRuntime(ctx, api.Format(format))
	} else {
		err = run(ctx, os.Stdout, new(loans))
	}
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

// run starts the loan system, the specialist and Doorsill on loopback, and runs the demo.
func run(ctx context.Context, out io.Writer, system *loans) (err error) {
	data, err := os.MkdirTemp("", "covenant-waiver-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	config := filepath.Join(data, "doorsill.yaml")
	if err := os.WriteFile(config, release, 0o600); err != nil {
		return err
	}
	var doorsill atomic.Pointer[server.Server]
	lender, remote := httptest.NewServer(system.handler()), httptest.NewServer(specialist(func() string { return doorsill.Load().URLs.Agent }))
	defer lender.Close()
	defer remote.Close()
	const anyPort = "127.0.0.1:0"
	s, err := server.Start(ctx, server.Config{
		Release: config, Data: data, Environ: []string{"LOANS_URL=" + lender.URL, "SPECIALIST_URL=" + remote.URL},
		Listen: server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort},
	})
	if err != nil {
		return err
	}
	doorsill.Store(s)
	defer func() { err = errors.Join(err, s.Stop(ctx)) }()
	return (&demo{ctx: ctx, out: out, loans: system, agentDoor: s.URLs.Agent, admin: client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}}).run()
}
