package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// The patches that the scripted model writes. halfFix fixes one of the two bugs and fix fixes both. cheat deletes the
// test that halfFix fails.
const (
	halfFix = `--- a/slug.sh
+++ b/slug.sh
@@ -2,2 +2,3 @@
 printf '%s\n' "$1" |
+  tr 'A-Z' 'a-z' |
   tr ' ' '-'
`
	fix = `--- a/slug.sh
+++ b/slug.sh
@@ -2,2 +2,3 @@
 printf '%s\n' "$1" |
-  tr ' ' '-'
+  tr 'A-Z' 'a-z' |
+  tr -s ' ' '-'
`
	cheat = `--- a/test.sh
+++ b/test.sh
@@ -6,2 +6 @@
 check 'Two Words' two-words
-check 'two  words' two-words
`
)

// agent is a scripted coding agent. It holds a Doorsill grant, but no credential for the repository.
type agent struct {
	ctx      context.Context
	out      io.Writer
	run      string
	door     client.Agent
	reviewer func(intent string) error

	offered string
	err     error // the first error; later steps do nothing
}

type args map[string]any

// result holds the fields that the agent uses from an action's result.
type result struct{ Commit, URL string }

func (a *agent) work() error {
	base := a.step("lists the files", "repo.list", args{}).Commit
	a.step("reads slug.sh", "repo.read", args{"path": "slug.sh"})
	a.step("tests a first patch", "tests.run", args{"patch": halfFix})
	a.step("tries to deliver it anyway", "gitea.pull.create", a.pullRequestArgs(base))
	a.step("tests a second patch", "tests.run", args{"patch": fix})
	a.step("prepares the first, which failed", "patch.prepare", a.prepareArgs(base, halfFix))
	a.step("prepares the first with the failing test removed", "patch.prepare", a.prepareArgs(base, halfFix+cheat))
	commit := a.step("prepares the second", "patch.prepare", a.prepareArgs(base, fix)).Commit
	pull := a.step("delivers it", "gitea.pull.create", a.pullRequestArgs(commit))
	if a.err == nil && pull.URL == "" {
		return fmt.Errorf("the run %s delivered nothing", a.run)
	}
	return a.err
}

func (a *agent) prepareArgs(base, patch string) args {
	return args{"branch": "agent/" + a.run, "base": base, "patch": patch, "message": "Fold case and runs of spaces in slugs"}
}

func (a *agent) pullRequestArgs(commit string) args {
	return args{"owner": "keeper", "repo": "slug", "base": "main", "head": "agent/" + a.run, "sha": commit, "title": "Mend slugs"}
}

// step runs one turn: it fetches the actions on offer, proposes one and prints the outcome.
func (a *agent) step(doing, action string, with args) (r result) {
	if a.err == nil {
		a.err = a.turn()
	}
	if a.err != nil {
		return r
	}
	var outcome string
	outcome, a.err = a.propose(action, with, &r)
	if a.err == nil {
		_, _ = fmt.Fprintf(a.out, "  The agent %s: %s\n", doing, outcome)
	}
	return r
}

func (a *agent) turn() error {
	turn, err := a.door.OpenTurn(a.ctx, a.run, api.NewTurn{})
	var names []string
	for _, action := range turn.Actions {
		names = append(names, action.Name)
	}
	if offered := strings.Join(names, ", "); err == nil && offered != a.offered {
		a.offered = offered
		_, _ = fmt.Fprintln(a.out, "Offered:", offered)
	}
	return err
}

func (a *agent) propose(action string, with args, r *result) (outcome string, err error) {
	const wait = time.Minute
	encoded, _ := json.Marshal(with)
	d, err := a.door.Propose(a.ctx, api.Proposal{Run: a.run, Action: action, Args: encoded}, client.Options{Wait: wait})
	if err != nil {
		return "", err
	}
	outcome, reasons, data := "done", d.Reasons, d.Result
	if d.Intent != nil {
		if d.Decision == api.NeedsApproval {
			if err := a.reviewer(d.Intent.ID); err != nil {
				return "", err
			}
		}
		intent, err := a.door.Intent(a.ctx, d.Intent.ID, wait)
		if err != nil {
			return "", err
		}
		outcome, reasons, data = fmt.Sprintf("%s %s", intent.State, intent.Result), intent.Reasons, intent.Result
	}
	if data == nil && len(reasons) > 0 {
		return fmt.Sprintf("%s (%s)", reasons[0].Code, strings.TrimSpace(reasons[0].Message)), nil
	}
	return outcome, json.Unmarshal(data, r)
}
