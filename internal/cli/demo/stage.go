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

// shortenTimeouts shortens the example's waits. Each is still hundreds of times what a
// call on loopback takes, and escalate_after leaves a busy machine three seconds
// in which to find that a lost request can no longer arrive.
var shortenTimeouts = strings.NewReplacer(
	"timeout: 10s", "timeout: "+timeout.String(),
	"settles_within: 20s", "settles_within: 1s",
	"escalate_after: 2m", "escalate_after: 4s",
)

// environment is the example with a real server in front of it.
type environment struct {
	*bankServer
	data       string
	listen     server.Doors
	doorsill   *server.Server
	controller client.Operator
}

// withEnvironment runs use on a new stage, and takes that down again.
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
	// The bank goes first, so that no send is left waiting for its reply.
	defer func() { err = errors.Join(err, s.server.Close(), s.stop(ctx)) }()
	if err := s.start(ctx, shortenTimeouts.Replace(treasury.Release)); err != nil {
		return err
	}
	return use(s)
}

// createEmptyDir keeps the demo from replacing a real deployment's release, and
// from meeting intents that its new bank has never heard of.
func createEmptyDir(path string) (string, error) {
	if entries, _ := os.ReadDir(path); len(entries) > 0 {
		return "", fmt.Errorf("the demo starts afresh, and %s is not empty; name a new data folder", path)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// start runs the server under a release, in place of any that runs already.
func (s *environment) start(ctx context.Context, release string) (err error) {
	path := filepath.Join(s.data, "doorsill.yaml")
	if err := errors.Join(s.stop(ctx), os.WriteFile(path, []byte(release), 0o600)); err != nil {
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

// newAgent gives an agent a grant to act for a requestor, whose budget it then spends.
func (s *environment) newAgent(ctx context.Context, requestor string) (client.Agent, error) {
	grant, err := s.admin().IssueGrant(ctx, api.NewGrant{
		Terms: api.Terms{Requestor: requestor, Agent: "agent:payer", Actions: []string{"*"}},
		TTL:   api.Duration(24 * time.Hour),
	})
	return client.Agent{URL: s.doorsill.URLs.Agent, Token: grant.Token}, err
}
