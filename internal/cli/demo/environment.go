package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
)

const anyPort = "127.0.0.1:0"

var anyDoors = server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort}

// timeout is how long both agents' requests to the bank may take.
const timeout = 2 * time.Second

// shortenTimeouts shortens the example release's waits. Each is still hundreds of times longer than a call on loopback.
// The value of escalate_after gives a busy machine three seconds to establish that a lost request can no longer arrive.
var shortenTimeouts = strings.NewReplacer(
	"timeout: 10s", "timeout: "+timeout.String(),
	"settles_within: 20s", "settles_within: 1s",
	"escalate_after: 2m", "escalate_after: 4s",
)

// environment is the example ERP and bank, with a real Doorsill server in front of them.
type environment struct {
	*bankServer
	data       string
	listen     server.Doors
	doorsill   *server.Server
	controller client.Operator
}

// withEnvironment starts an environment, calls use with it, and shuts it down.
func withEnvironment(ctx context.Context, data string, listen server.Doors, use func(*environment) error) (err error) {
	if data == "" {
		if data, err = os.MkdirTemp("", "doorsill-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(data)) }()
	}
	s := &environment{listen: listen}
	if s.data, err = createEmptyDir(data); err != nil {
		return err
	}
	if s.bankServer, err = startBank(ctx, anyPort); err != nil {
		return err
	}
	// Close the bank first, so that the server does not wait for a send that the bank is holding.
	defer func() { err = errors.Join(err, s.server.Close(), s.stop(ctx)) }()
	if err := s.start(ctx, shortenTimeouts.Replace(treasury.Release)); err != nil {
		return err
	}
	return use(s)
}

// createEmptyDir creates the data folder, which must be new or empty. Otherwise the demo could overwrite a real
// release, or find intents that its new bank does not know.
func createEmptyDir(path string) (string, error) {
	if entries, _ := os.ReadDir(path); len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty; the demo needs a new data folder", path)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// start starts the server with a release, after stopping any that is running.
func (s *environment) start(ctx context.Context, release string) (err error) {
	path := filepath.Join(s.data, "doorsill.yaml")
	if err := s.stop(ctx); err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(release), 0o600); err != nil {
		return err
	}
	config := server.Config{Release: path, Data: s.data, Listen: s.listen, Environ: []string{"TREASURY_URL=" + s.url}}
	if s.doorsill, err = server.Start(ctx, config); err != nil {
		return err
	}
	person, err := s.admin().EnrolPerson(ctx, api.Person{ID: "person:controller", Roles: []string{"controller", "operator"}})
	s.controller = client.Operator{URL: s.doorsill.URLs.Operator, Token: person.Token}
	return err
}

func (s *environment) stop(ctx context.Context) error {
	if s.doorsill == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return s.doorsill.Stop(ctx)
}

func (s *environment) admin() client.Operator {
	return client.Operator{URL: s.doorsill.URLs.Operator, Token: s.doorsill.AdminToken}
}

// newAgent returns an agent with a grant to act for the requestor. Its payments count against that requestor's budget.
func (s *environment) newAgent(ctx context.Context, requestor string) (client.Agent, error) {
	grant, err := s.admin().IssueGrant(ctx, api.NewGrant{
		Terms: api.Terms{Requestor: requestor, Agent: "agent:payer", Actions: []string{"*"}},
		TTL:   api.Duration(24 * time.Hour),
	})
	return client.Agent{URL: s.doorsill.URLs.Agent, Token: grant.Token}, err
}
