package sim_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var remove = flag.Bool("remove-protections", false, "rebuild the simulator without each protection, and require it to fail")

// protections are the lines whose loss the simulator must notice. They are
// taken out with a build overlay, so no binary has a switch for them.
var protections = []struct{ name, file, with, without string }{
	{"the settle wait", "kernel/judge.go", `if o.Began.Before(i.settlesAt(Attempt.inDoubt)) {`, `if false {`},
	{"settling counts from when the readback began", "kernel/judge.go", `if o.Began.Before(i.settlesAt(Attempt.inDoubt)) {`, `if c.now.Before(i.settlesAt(Attempt.inDoubt)) {`},
	{"the gate's re-read", "engine/gate.go", `reading := i.Read(action, facts, timer.Wrap(r, d.Caller(ctx, action, action.Destinations)), undo)`,
		`reading := &kernel.Reading{State: i.Binding.Seen, Whole: undo == nil, Effects: facts.Effects, Began: facts.Now}`},
	{"the state hash at the gate", "kernel/gate.go", `case !i.isBoundTo(action, reading.Facts):`, `case false:`},
	{"the counter of effects", "kernel/reading.go", `return !maps.Equal(r.FenceVersions, facts.FenceVersions)`, `return !maps.Equal(r.FenceVersions, r.FenceVersions)`},
	{"the fence", "kernel/change.go", `fencing := c.now.Before(i.fenceUntil())`, `fencing := false`},
	{"joining a finished intent", "kernel/join.go", `(earlier.Undo.Done() || !c.withinRepeatWindow(earlier.Intent, now))`, `true`},
	{"the readback before a join", "kernel/recheck.go", `case finding == contract.Applied:`, `case true:`},
	{"no join after another change", "kernel/recheck.go", `case later.OnResource, later.ByRequestor && (!hasReadback || !look.under.HasResource()):`, `case false:`},
	{"a timeout is doubt", "release/contract/effect.go", "\t\t}\n\t\treturn InDoubt, nil", "\t\t}\n\t\treturn NotSent, nil"},
	{"an expired lease is doubt", "kernel/clock.go", `last.Detail = contract.InDoubt,`, `last.Detail = contract.NotSent,`},
	{"earlier doubt outweighs a refusal", "kernel/report.go", `case i.hasAttemptInDoubt():`, `case last.inDoubt():`},
	{"the deadline of a send", "engine/dispatch.go", `p.StartedAt.Add(p.Order.Deadline.Sub(gated))`, `time.Now().Add(p.Order.Deadline.Sub(gated))`},
	{"a send waits for its commit", "engine/gate.go", `if err != nil || change == nil || change.Order == nil {`, `if change == nil || change.Order == nil {`},
	{"the window of a key", "kernel/gate.go", `i.Attempts[0].beganAt().Add(r.DedupesFor).After(deadline.Add(r.SettlesWithin))`, `!deadline.IsZero()`},
	{"the grant at the gate", "kernel/gate.go", `slices.Concat(checkGrantsActive(facts.Grants, facts.Now), `, `slices.Concat(nil, `},
	{"approvals at the gate", "kernel/gate.go", `case len(short) == 0:`, `case true:`},
	{"the active release", "engine/active/governing.go", `if tx.RolloutVersion() != g.mark {`, `if false {`},
	{"the destination at the gate", "kernel/gate.go", ` && maps.Equal(action.Destinations, i.Terms.Destinations)`, ` && maps.Equal(i.Terms.Destinations, i.Terms.Destinations)`},
	{"an open intent holds its budget", "kernel/intent.go", "case i.State.Open():\n\t\treturn never", "case i.State.Open():\n\t\treturn time.Time{}"},
	{"a person waits for the attempt to settle", "kernel/people.go", `i.isUnsettled(now) && !r.Force`, `false`},
	{"the halt at a loss", "service/history/repair.go", `api.Halt{Connector: api.Everything,`, `api.Halt{Connector: "none",`},
	{"doubt at a loss", "service/history/repair.go", `tx.Apply(change)`, ``},
	{"approvals are dropped at a loss", "kernel/lost.go", `i.ReadyAt, i.Resume, i.Approvals = time.Time{}, nil, nil`, `i.ReadyAt, i.Resume = time.Time{}, nil`},
	{"a lost revocation is made again", "service/history/repair.go", `if tx.HasCommit(r.Commit) {`, `if true {`},
	{"the readback before a first send", "kernel/lost.go", `r.lostEffect = &sighting`, ``},
	{"the wait for a lost send", "kernel/gate.go", `if held != nil {`, `if held != nil && false {`},
	{"the derived key", "kernel/key.go", `if f.Key == nil || !derivesKey(d.Action.Contract) {`, `if true {`},
	{"the correction for a forward step", "kernel/steps.go", `a.Shift = min(a.Shift+steps.Forward, `, `a.Shift = min(a.Shift, `},
	{"the correction for a backward step", "kernel/steps.go", `a.Back += steps.Back`, ``},
	{"the maximum age of a reading", "kernel/reading.go", `-calls <= MaxReadingAge`, `-calls <= time.Hour`},
	{"the retry of an outcome", "engine/active/retry.go", `last := ctx.Err() != nil`, `last := true`},
}

// TestProtections checks that each protection is still where the list says, and
// with -remove-protections that the campaign fails without it.
func TestProtections(t *testing.T) {
	for _, p := range protections {
		t.Run(p.name, func(t *testing.T) {
			path, _ := filepath.Abs(filepath.Join("../../internal", p.file))
			source, err := os.ReadFile(path)
			if count := strings.Count(string(source), p.with); count != 1 {
				t.Fatalf("%s has %q %d times (%v); update the list", p.file, p.with, count, err)
			}
			if *remove {
				t.Log(campaignWithout(t, path, strings.Replace(string(source), p.with, p.without, 1)))
			}
		})
	}
}

var broken = regexp.MustCompile(`broken: (.*)\n\s*play it again with (-seed \d+)`)

func campaignWithout(t *testing.T, path, source string) string {
	weakened, overlay := filepath.Join(t.TempDir(), "weakened.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacement, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: weakened}})
	for name, content := range map[string][]byte{weakened: []byte(source), overlay: replacement} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-run", "TestCampaign", ".", "-histories", "5000").CombinedOutput()
	match := broken.FindSubmatch(out)
	if match == nil {
		t.Fatalf("the simulator did not notice:\n%s", out)
	}
	return string(match[2]) + ": " + string(match[1])
}
