package replay_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/service/record"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func (h history) archive() *replay.Archive {
	archive := st.Must(replay.Open(h.t.Context(), h.export(), replay.Options{Load: options}))(h.t)
	h.t.Cleanup(func() { st.Check(h.t, archive.Close()) })
	return archive
}

func passes(t *testing.T, r *release.Release, s replay.Scenario) bool {
	return st.Must(assure.Test(t.Context(), r, []assure.File{{Name: "made", Text: []byte(s.Text)}}))(t).OK
}

func TestEachIntentOfTheExamplesBecomesAWholeScenario(t *testing.T) {
	t.Parallel()
	for _, example := range []string{"treasury", "limit-change"} {
		config, lenient := "../../../examples/"+example+"/doorsill.yaml", options
		lenient.Lenient = true
		r := st.Must(release.Load(config, lenient))(t)
		sandbox := st.Must(assure.NewSandbox(t.Context(), r))(t)
		defer sandbox.Close()
		for _, written := range st.Must(assure.Load(r, st.Must(assure.Find(config))(t)))(t) {
			st.Must(sandbox.Test(t.Context(), []*assure.Scenario{written}))(t)
			h := history{
				record.New(record.Config{
					Store: sandbox.Store, Releases: sandbox.Releases, Keys: func() signing.Keys { return keys },
				}), sandbox.Store, t,
			}
			archive := h.archive()
			for _, id := range h.intents() {
				if s, err := archive.Scenario(t.Context(), id); err != nil || !s.Whole || !passes(t, r, s) {
					t.Errorf("%s: %v\n%s", written.Name, err, s.Text)
				}
			}
		}
	}
}

func TestGeneratedScenarioFailsUnderADifferentRelease(t *testing.T) {
	t.Parallel()
	// No response can be reconstructed from these facts, and the invoice's name looks like a template and a pattern.
	odd := []string{
		keep, `keep: {status: result.body.status, version: "size(result.body)", amount: result.body.amount, beneficiary: result.body.beneficiary, none: "null"}`,
	}
	r := treasury(t, odd...)
	h := runSteps(t, r, "fault: lose_request",
		`propose: payment.release, args: {invoice: "5000-{now}*${{ x }} #\t\u202e", amount: 5000 GBP, beneficiary: acme}`, "approve: controller", "wait: 1m")
	s := st.Must(h.archive().Scenario(t.Context(), h.intents()[0]))(t)
	st.Want(t, "true true true", s.Whole, passes(t, r, s), strings.Contains(s.Text, "attempt 2: ok"))
	for _, edit := range [][]string{
		twoApprove, rule("true", "block"), {"get: /invoices/", "get: /v2/invoices/"}, {"attempts: 5", "attempts: 1"},
		{"post: /payments", "put: /payments"},
	} {
		if passes(t, treasury(t, slices.Concat(odd, edit)...), s) {
			t.Errorf("it passes with %q", edit)
		}
	}
}

func TestScenarioWithMeansHasNoBaseline(t *testing.T) {
	r := treasury(t)
	h := runSteps(t, r, "pay 5-a")
	s := st.Must(h.archive().Scenario(t.Context(), h.intents()[0]))(t)
	sandbox := st.Must(assure.NewSandbox(t.Context(), r))(t)
	defer sandbox.Close()
	report := st.Must(sandbox.Test(t.Context(),
		st.Must(assure.Load(r, []assure.File{{Name: "made", Text: []byte(s.Text)}}))(t)))(t)
	st.Want(t, "true true 0", strings.Contains(s.Text, "means:"), report.OK, len(sandbox.Baselines(t.Context(), report)))
}

func TestGeneratedScenarioIncludesItsDependencies(t *testing.T) {
	t.Parallel()
	r := treasury(t, slices.Concat(afterRead, rule(`size(history) == 0`, "block"), small)...)
	h := runSteps(t, r, tomorrow, readInARun, "pay 1-a, run: r", "pay 1-b, run: r", tomorrow+", name: x",
		`propose: invoice.reschedule, args: {invoice: 1000-c, due: "2030-03-03"}`, "pay 1000-c, run: r")
	archive := h.archive()
	s := st.Must(archive.Scenario(t.Context(), h.intents()[1]))(t)
	st.Want(t, "true true 3", s.Whole, passes(t, r, s), strings.Count(s.Text, "propose:"))

	refused := regexp.MustCompile(`"subject":"(cand_\w+)"[^\n]*decision.made[^\n]*"reasons":\["`).FindAllStringSubmatch(h.export().String(), -1)
	s = st.Must(archive.Scenario(t.Context(), refused[0][1]))(t)
	st.Want(t, "true true", passes(t, r, s), strings.Contains(s.Text, "reasons: [policy_blocked]"))
	for id, want := range map[string]string{
		refused[1][1]: "such as a spent budget", "int_none": "has no intent or candidate",
	} {
		if _, err := archive.Scenario(t.Context(), id); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", id, err)
		}
	}
}
