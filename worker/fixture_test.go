package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/worker"
)

// fixture is a real server with an agent, and a worker whose handler counts its effects.
type fixture struct {
	*testing.T
	*server.Server
	config  server.Config
	agent   client.Agent
	worker  worker.Worker
	effects atomic.Int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, timeout string) *fixture {
	t.Parallel()
	const free = "127.0.0.1:0"
	s := &fixture{T: t, config: server.Config{
		Release: "testdata/doorsill.yaml", Data: t.TempDir(), Environ: []string{"TIMEOUT=" + timeout},
		Listen: server.Doors{Agent: free, Worker: free, Operator: free},
	}}
	s.start()
	admin := client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"pay"}}
	grant := must(admin.IssueGrant(t.Context(), api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))
	enrolled := must(admin.EnrolWorker(t.Context(), api.Worker{ID: "workload:payer", Connectors: []string{"bank"}}))
	s.agent = client.Agent{URL: s.URLs.Agent, Token: grant.Token}
	s.worker = worker.Worker{
		Door: client.Worker{URL: s.URLs.Worker, Token: enrolled.Token}, ID: enrolled.ID, Log: slog.New(slog.DiscardHandler),
		Keys:   must(server.ReadKeys(server.KeyFile(s.config.Data, ""))).Public(),
		Effect: s.pay,
	}
	return s
}

func (s *fixture) pay(context.Context, api.WorkOrder) worker.Outcome {
	return worker.Answered(true, s.effects.Add(1))
}

// start starts the server. After a restart, the agent and worker doors keep their addresses.
func (s *fixture) start() {
	started := must(server.Start(s.Context(), s.config))
	s.Cleanup(func() { _ = started.Stop(context.Background()) })
	host := func(url string) string { return strings.TrimPrefix(url, "http://") }
	s.Server, s.config.Listen.Agent, s.config.Listen.Worker = started, host(started.URLs.Agent), host(started.URLs.Worker)
}

// run starts the worker, and returns a channel that receives the result of Run.
func (s *fixture) run() <-chan error {
	ended := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { ended <- s.worker.Run(s.Context()) })
	s.Cleanup(running.Wait)
	return ended
}

func (s *fixture) propose() string {
	return must(s.agent.Propose(s.Context(), api.Proposal{Action: "pay", Args: []byte("{}")}, client.Options{Wait: time.Millisecond})).Intent.ID
}

// wantStateAfterOneEffect waits for an intent, and checks its state and that there was exactly one effect.
func (s *fixture) wantStateAfterOneEffect(id string, state api.State) {
	s.Helper()
	if i := must(s.agent.Intent(s.Context(), id, time.Minute)); i.State != state || s.effects.Load() != 1 {
		s.Errorf("intent is %s after %d effects, want %s after one: %v", i.State, s.effects.Load(), state, i.Reasons)
	}
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// onLease lets a test inspect or modify each lease before the worker receives it.
func (s *fixture) onLease(modify func(*api.Lease)) {
	s.worker.Door.HTTP = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if err != nil || response.StatusCode != http.StatusOK || !strings.HasSuffix(r.URL.Path, "/claims") {
			return response, err
		}
		var lease api.Lease
		err = json.NewDecoder(response.Body).Decode(&lease)
		_ = response.Body.Close()
		modify(&lease)
		response.Body = io.NopCloser(bytes.NewReader(must(json.Marshal(lease))))
		return response, err
	})}
}
