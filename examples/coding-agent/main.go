// Coding-agent has a scripted agent read a repository, test a patch in a sandbox, push it, and open a pull request.
package main

import (
	"context"
	"embed"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
)

//go:embed doorsill.yaml project
var files embed.FS

func main() {
	if err := runDemo(); err != nil {
		log.Fatal(err)
	}
}

func runDemo() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	gitea, err := giteatest.New()
	if err != nil {
		return err
	}
	defer gitea.Stop()
	return withServer(ctx, os.Stdout, gitea, (*agent).work)
}

// withServer pushes the project to Gitea, starts Doorsill on loopback, and calls script with an agent that has a grant.
// It stops Doorsill when script returns.
func withServer(ctx context.Context, out io.Writer, gitea *giteatest.Server, script func(*agent) error) (err error) {
	data, err := os.MkdirTemp("", "coding-agent-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	if err := os.CopyFS(data, files); err != nil {
		return err
	}
	if err := publish(ctx, gitea, filepath.Join(data, "project")); err != nil {
		return err
	}
	const anyPort = "127.0.0.1:0"
	s, err := server.Start(ctx, server.Config{
		Release: filepath.Join(data, "doorsill.yaml"), Data: data, Environ: []string{"GITEA_URL=" + gitea.URL, "GITEA_TOKEN=" + gitea.Token},
		Listen: server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop(ctx)) }()
	admin := client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}
	grant, err := admin.IssueGrant(ctx, api.NewGrant{TTL: api.Duration(time.Hour), Terms: api.Terms{
		Requestor: "person:maintainer", Agent: "agent:coder", Actions: []string{"repo.*", "tests.run", "patch.prepare", "gitea.pull.create"},
	}})
	if err != nil {
		return err
	}
	return script(&agent{ctx: ctx, out: out, run: "fix-slug", door: client.Agent{URL: s.URLs.Agent, Token: grant.Token}, reviewer: reviewer(ctx, out, admin)})
}
