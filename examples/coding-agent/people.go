package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
)

// publish creates a repository in Gitea and pushes the folder to it, leaving the folder as a checkout of main.
func publish(ctx context.Context, gitea *giteatest.Server, folder string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, gitea.URL+"/api/v1/user/repos", strings.NewReader(`{"name": "slug", "default_branch": "main"}`))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"token " + gitea.Token}}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	_ = reply.Body.Close()
	if reply.StatusCode != http.StatusCreated {
		return fmt.Errorf("making the repository: %s", reply.Status)
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"add", "."},
		{"-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com", "commit", "--message=Make slugs of titles"},
		{"--config-env=http.extraHeader=CREDENTIAL", "push", gitea.URL + "/" + giteatest.Admin + "/slug.git", "main"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = folder, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "CREDENTIAL=Authorization: token " + gitea.Token}
		if out, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w\n%s", args, err, out)
		}
	}
	return nil
}

// reviewer returns a function that stands in for a human reviewer: it prints an intent's diff and approves it.
func reviewer(ctx context.Context, out io.Writer, door client.Operator) func(intent string) error {
	return func(id string) error {
		intent, err := door.Intent(ctx, id)
		if err != nil {
			return err
		}
		var notes struct{ Diff string }
		if err := json.Unmarshal(intent.Review.Notes, &notes); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "\nA reviewer approves: %s\n\n%s\n", intent.Summary, notes.Diff)
		_, err = door.Approve(ctx, id, api.Opinion{Digest: intent.Digest})
		return err
	}
}
