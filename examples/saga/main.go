// Saga runs a Temporal workflow whose steps are Doorsill intents, kills its worker twice, and prints the target's
// ledger. The code to copy is in workflow.go and activities.go.
package main

import (
	"context"
	_ "embed" // the release
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/temporaldev"
)

//go:embed doorsill.yaml
var release []byte

func main() {
	var err error
	if address := os.Getenv(workerEnv); address != "" {
		err = work(address)
	} else {
		err = demonstrate()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func demonstrate() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	temporal, err := temporaldev.Start(ctx)
	if err != nil {
		return err
	}
	defer temporal.Stop()
	return withServer(ctx, os.Stdout, temporal, (*demo).run)
}

// withServer starts the agency and Doorsill on loopback, calls script, and then stops them.
func withServer(ctx context.Context, out io.Writer, temporal *temporaldev.Server, script func(*demo) error) (err error) {
	data, err := os.MkdirTemp("", "saga-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	config, system := filepath.Join(data, "doorsill.yaml"), newAgency()
	if err := os.WriteFile(config, release, 0o600); err != nil {
		return err
	}
	target := httptest.NewServer(system.handler())
	defer target.Close()
	s, err := server.Start(ctx, server.Config{
		Release: config, Data: data, Environ: []string{"AGENCY_URL=" + target.URL, "TEMPORAL_HTTP=" + temporal.HTTP},
		Listen: server.Doors{Agent: "127.0.0.1:0", Worker: "127.0.0.1:0", Operator: "127.0.0.1:0"},
	})
	if err != nil {
		return err
	}
	defer func() { target.CloseClientConnections(); err = errors.Join(err, s.Stop(ctx)) }()
	d := &demo{ctx: ctx, out: out, agency: system, temporal: temporal.GRPC}
	if err := d.grant(client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}, s.URLs.Agent); err != nil {
		return err
	}
	defer d.kill()
	return script(d)
}
