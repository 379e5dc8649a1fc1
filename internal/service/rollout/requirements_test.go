package rollout_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const scenario = `version: 1
world: {fixtures: {bank: [{request: {post: /effects}, effect: noted}]}}
scenarios:
  - {name: A note is made, steps: [{propose: note, args: {text: a}}], ledger: [noted]}
`

var (
	requireScenarios = addSection("deployment: {scenarios: true}")
	requireReviewer  = addSection("deployment: {approver: reviewer}")
)

func TestActivationRequiresPassingScenarios(t *testing.T) {
	s := start(t)
	s.Serve(editRelease(requireScenarios))
	with := func(text string) api.Release {
		return Must(s.Admin.PushRelease(t.Context(), newPush(t, text, scenario)))(t)
	}
	wantRefused(s.Admin.ActivateRelease(t.Context(), s.push(requireScenarios, stricter), noNote))(t, 409, "must be pushed with scenarios")
	failing := with(editRelease(requireScenarios, []string{`["*"]`, "[pay]"}))
	Want(t, "[A note is made]", failing.Manifest.Scenarios.Failed)
	wantRefused(s.Admin.ActivateRelease(t.Context(), failing.Manifest.ID, noNote))(t, 409, "1 failed")
	wantRefused(s.Admin.TryRelease(t.Context(), failing.Manifest.ID, api.NewTrial{Share: 1}))(t, 409, "1 failed")
	s.activate(with(editRelease(requireScenarios, stricter)).Manifest.ID)
	Want(t, "[]", s.Target.Traces())
	s.rollBack() // a rollback needs no scenarios

	without := with(Release).Manifest.ID
	wantRefused(s.Admin.ActivateRelease(t.Context(), without, noNote))(t, 409, "drops a requirement")
	Must(s.person("second", "admin").ApproveRelease(t.Context(), without, noNote))(t)
	s.activate(without)
}

func TestActivationRequiresSecondApprover(t *testing.T) {
	one, two := startTwo(t)
	one.activate(one.push(requireReviewer))
	pusher, reviewer := one.person("pusher", "admin", "reviewer"), two.person("reviewer", "reviewer")
	push := func(edits ...[]string) string {
		return Must(pusher.PushRelease(t.Context(), newPush(t, editRelease(edits...))))(t).Manifest.ID
	}
	wantUnapproved := func(id string) {
		t.Helper()
		wantRefused(pusher.ActivateRelease(t.Context(), id, noNote))(t, 409, "a second person with the role reviewer")
	}
	id, other := push(requireReviewer, stricter), push(requireReviewer, anyApprover)
	wantUnapproved(id)
	wantUnapproved(push(stricter))
	wantRefused(pusher.TryRelease(t.Context(), id, api.NewTrial{Share: 100}))(t, 409, "a second person")
	wantRefused(pusher.RollBack(t.Context(), noNote))(t, 409, "drops a requirement")
	wantRefused(pusher.ApproveRelease(t.Context(), id, noNote))(t, 403, "someone else")
	wantRefused(one.Admin.ApproveRelease(t.Context(), id, noNote))(t, 403, "role reviewer")

	Must(reviewer.Release(t.Context(), id))(t)
	Want(t, "[person:reviewer]", Must(reviewer.ApproveRelease(t.Context(), id, noNote))(t).Approvers)
	// A release that differs only in a description needs its own approval.
	wantUnapproved(push(requireReviewer, stricter, []string{"  pay:\n", "  pay:\n    description: Pay twice.\n"}))
	two.person("reviewer", "auditor")
	wantUnapproved(id)
	reviewer = two.person("reviewer", "reviewer")
	Must(reviewer.ApproveRelease(t.Context(), other, noNote))(t)
	Must(pusher.ActivateRelease(t.Context(), id, noNote))(t)
	wantUnapproved(other)
	Must(pusher.RollBack(t.Context(), noNote))(t)
	wantUnapproved(id)
	wantUnapproved(other)
}

func TestSecondApproverMustBeAnotherPerson(t *testing.T) {
	s := start(t)
	first, alone := s.report().Rollout.Active, s.person("alone", "admin")
	old := s.push(stricter)
	s.activate(s.push(addSection("deployment: {approver: admin}")))
	Must(alone.ApproveRelease(t.Context(), old, noNote))(t)
	wantRefused(alone.ActivateRelease(t.Context(), old, noNote))(t, 409, "second person")
	id := Must(alone.PushRelease(t.Context(), newPush(t, Release)))(t).Manifest.ID
	wantRefused(s.Admin.ApproveRelease(t.Context(), id, noNote))(t, 403, "shared admin token")
	Must(alone.ApproveRelease(t.Context(), first, noNote))(t)
	wantRefused(alone.RollBack(t.Context(), noNote))(t, 409, "second person")
	wantRefused(alone.ActivateRelease(t.Context(), first, noNote))(t, 409, "second person")
	Want(t, first, Must(s.person("other", "admin").RollBack(t.Context(), noNote))(t).Active)
}

func TestReleaseIsInertUntilRequirementsAreMet(t *testing.T) {
	s := start(t)
	s.Serve(editRelease(requireReviewer))
	started := filepath.Join(t.TempDir(), "started")
	Check(t, os.WriteFile(filepath.Join(s.Config.Data, "private"), []byte("not-a-duration"), 0o600))
	const child = `connectors:
  child: {mcp: {command: [touch, %q]}}
  nosy: {http: {url: "${{ env.TARGET }}/nosy", timeout: '${{ file("private") }}'}}
`
	id := s.push(requireReviewer, []string{"connectors:\n", fmt.Sprintf(child, started), "    state:\n",
		"    state:\n      more: {connector: child, tool: any, keep: [a]}\n"})
	s.try(id, 0)
	Want(t, "200 verified 1", Outcome(s.pay("a", 1)), s.report().Undecided)
	_, err := s.Admin.ActivateRelease(t.Context(), id, noNote)
	_, absent := os.Stat(started)
	Want(t, "true false true", strings.Contains(err.Error(), "second person"), strings.Contains(err.Error(), "nosy"), os.IsNotExist(absent))
	Must(s.person("reviewer", "reviewer").ApproveRelease(t.Context(), id, noNote))(t)
	wantRefused(s.Admin.ActivateRelease(t.Context(), id, noNote))(t, 409, "connectors.nosy.http.timeout")
}
