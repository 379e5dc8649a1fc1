package replay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/kernel"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	keep     = "keep: [status, version, amount, beneficiary]"
	tomorrow = `propose: invoice.reschedule, args: {invoice: 1-a, due: "2030-01-08"}`
	later    = `propose: invoice.reschedule, args: {invoice: 1-a, due: "2030-01-09"}`
)

func rule(when, then string) []string {
	return []string{
		"policy:\n", fmt.Sprintf("policy:\n  - {name: new, actions: payment.release, when: '%s', then: %s}\n", when, then),
	}
}

func budget(fields string) []string {
	return []string{"budgets:\n", "budgets:\n  - {name: new, " + fields + "}\n"}
}

var (
	small      = []string{"20000 GBP", "1000 GBP"}
	twoApprove = []string{"count: 1", "count: 2"}
	assumed    = []string{
		keep, keep + "\n        on_unavailable: {status: approved, version: 0, amount: 5 GBP, beneficiary: acme}",
	}
	afterRead   = []string{"    effect: irreversible\n", "    effect: irreversible\n    after: invoice.read\n"}
	noReads     = []string{"policy:\n", "policy:\n  - {name: new, actions: invoice.read, then: block}\n"}
	readInARun  = "propose: invoice.read, args: {invoice: 5-a}, run: r"
	firstOfMany = rule(`args.invoice == "900-a"`, "block")
)

func TestChangesPropagateThroughTheBranch(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []string
		steps, want   []string
	}{
		{name: "other names and words change nothing",
			after: []string{
				"large-payments", "big", "the invoice is not approved", "no", "      invoice:\n",
				"      invoice:\n        bind: [version, status]\n", "daily-spend", "daily",
			},
			steps: []string{
				"read_state: payment.release, args: {invoice: 500-a}", "pay 500-a", "pay 500-a", "pay 5000-b",
				"approve: controller", "pay 16000-c",
			}},
		{name: "a fact that is no longer bound lifts a conflict",
			after: []string{
				keep, keep + "\n        bind: [status]", "        invoice_version: ${{ state.invoice.version }}\n", "",
			},
			steps: []string{"read_state: payment.release, args: {invoice: 500-a}", "change: {version: 2}", "pay 500-a"},
			want:  []string{"500-a: conflict state_changed > admitted"}},
		{name: "a new rule blocks, and the duplicate has nothing to join",
			after: firstOfMany, steps: []string{"pay 900-a", "pay 900-a", "pay 50-b"},
			want: []string{
				"900-a: admitted > blocked policy_blocked", "900-a: admitted joins #1 > blocked policy_blocked, after #1",
			}},
		{name: "a new precondition",
			after: []string{"    require:\n", "    require:\n      - that: state.invoice.version > 1\n"},
			steps: []string{"pay 5-a", "change: {version: 2}", "pay 5-b"},
			want:  []string{"5-a: admitted > blocked precondition_failed"}},
		{name: "what is blocked frees its budget for another",
			before: small, after: slices.Concat(small, firstOfMany),
			steps: []string{"pay 900-a", "pay 200-b", "pay 200-b", "pay 850-c", "wait: 25h", "pay 850-d"},
			want: []string{
				"900-a: admitted > blocked policy_blocked", "200-b: blocked budget_exhausted > admitted, after daily-spend",
				"200-b: blocked budget_exhausted > admitted joins new, after new daily-spend",
			}},
		{name: "what is admitted takes the budget of another",
			before: slices.Concat(small, firstOfMany), after: small,
			steps: []string{"pay 900-a", "pay 200-b", "wait: 25h", "pay 200-c"},
			want: []string{
				"900-a: blocked policy_blocked > admitted", "200-b: admitted > blocked budget_exhausted, after daily-spend",
			}},
		{name: "a new budget counts from the start, reads too, and its window slides",
			after: budget(`actions: "*", count: 2, window: 1h`),
			steps: []string{
				"pay 5-a", "wait: 40m", "propose: invoice.read, args: {invoice: 5-b}", "pay 5-b", "wait: 30m",
				"pay 5-c", "pay 5-d",
			},
			want: []string{"5-b: admitted > blocked budget_exhausted", "5-d: admitted > blocked budget_exhausted"}},
		{name: "in a new budget an open intent holds, and a void one gives back",
			after: budget(`actions: payment.release, count: 1, window: 1m`),
			steps: []string{
				"pay 5000-a, name: first", "wait: 10m", "pay 5-b", "reject: controller, intent: first", "pay 5-c",
			},
			want: []string{"5-b: admitted > blocked budget_exhausted"}},
		{name: "a longer window",
			before: small, after: slices.Concat(small, []string{"window: 24h", "window: 7d"}),
			steps: []string{"pay 900-a", "wait: 25h", "pay 900-b"},
			want:  []string{"900-b: admitted > blocked budget_exhausted"}},
		{name: "nobody approved what only the branch asks about, so it waits and expires",
			before: small, after: slices.Concat(small, []string{`money("1000 GBP")`, `money("800 GBP")`}),
			steps: []string{"pay 900-a", "pay 900-a", "pay 200-b", "wait: 61m", "pay 200-c"},
			want: []string{
				"900-a: admitted > needs_approval approval_required",
				"900-a: admitted joins #1 > needs_approval joins #1 approval_required, after #1",
				"200-c: blocked budget_exhausted > admitted, after daily-spend",
			}},
		{name: "one recorded approval is not enough if the branch needs two",
			after: twoApprove, steps: []string{"pay 5000-a", "approve: controller", "pay 5000-a"},
			want: []string{
				"5000-a: needs_approval approval_required > needs_approval approval_required",
				"5000-a: admitted joins #1 > needs_approval joins #1 approval_required, after #1",
			}},
		{name: "one of two recorded approvals is enough for the branch",
			before: twoApprove, steps: []string{
				"pay 5000-a", "approve: controller", "pay 5000-a", "approve: auditor", "pay 5000-a",
			},
			want: []string{
				"5000-a: needs_approval approval_required > needs_approval approval_required",
				"5000-a: needs_approval joins #1 approval_required > admitted joins #1, after #1",
			}},
		{name: "a recorded approval does not count for another role",
			after: []string{"role: controller", "role: director"},
			steps: []string{"pay 5000-a", "approve: controller", "pay 5000-a"},
			want: []string{
				"5000-a: needs_approval approval_required > needs_approval approval_required",
				"5000-a: admitted joins #1 > needs_approval joins #1 approval_required, after #1",
			}},
		{name: "doubt that the branch never had pauses nothing",
			after: rule(`true`, "block"), steps: []string{"fault: lose_request", "pay 1-a", tomorrow},
			want: []string{"1-a: admitted > blocked policy_blocked", "1-a: paused prior_unknown > admitted, after #1"}},
		{name: "another identity",
			after: []string{"identity: ${{ args.invoice }}", "identity: ${{ args.beneficiary }}"},
			steps: []string{"pay 5-a", "pay 5-b"},
			want:  []string{"5-b: admitted > blocked already_done"}},
		{name: "a new rule that uses history",
			after: rule(`history.exists(h, h.action == "invoice.reschedule" && h.args.due > "2030")`, "pause"),
			steps: []string{tomorrow, "pay 1-a", "pay 1-b"},
			want:  []string{"1-a: admitted > paused policy_paused"}},
		{name: "history loses what the branch blocks",
			before: rule(`size(history) > 0`, "pause"),
			after:  slices.Concat(rule(`size(history) > 0`, "pause"), []string{", invoice.reschedule]", "]"}),
			steps:  []string{tomorrow, "pay 1-a"},
			want:   []string{"1-a: admitted > blocked policy_blocked", "1-a: paused policy_paused > admitted, after #1"}},
		{name: "there is no undo of what never happened",
			after: []string{
				"policy:\n", "policy:\n  - {name: new, actions: invoice.reschedule, when: 'args.due == \"2030-01-08\"', then: block}\n",
			},
			steps: []string{tomorrow + ", name: first", "compensate: first"},
			want: []string{
				"1-a: admitted > blocked policy_blocked", "1-a: admitted > blocked precondition_failed, after #1",
			}},
		{name: "another undo is a missing fixture",
			after: []string{"if: current.invoice.due == args.due", "if: current.invoice.version < 3"},
			steps: []string{tomorrow + ", name: first", "compensate: first"},
			want:  []string{"1-a: admitted > lacks the result of a different compensate for #1"}},
		{name: "without B between them, the second A is a duplicate",
			after: []string{
				"policy:\n", "policy:\n  - {name: new, actions: invoice.reschedule, when: 'args.due == \"2030-01-09\"', then: block}\n",
			},
			steps: []string{tomorrow, later, tomorrow},
			want:  []string{"1-a: admitted > blocked policy_blocked", "1-a: admitted > admitted joins #1, after #2"}},
		{name: "a fact that was not kept is a missing fixture, except to a duplicate",
			after: []string{keep, "keep: [status, version, amount, beneficiary, due]"},
			steps: []string{"pay 5-a", "pay 5-a", tomorrow},
			want:  []string{"5-a: admitted > lacks state.invoice.due"}},
		{name: "a fact that is kept with another expression is missing",
			after: []string{
				keep, "keep: {status: result.body.state, version: result.body.version, amount: result.body.amount, beneficiary: result.body.beneficiary}",
			},
			steps: []string{"pay 5-a"}, want: []string{"5-a: admitted > lacks state.invoice.amount"}},
		{name: "a different read is missing",
			after: []string{"get: /invoices/", "get: /v2/invoices/"}, steps: []string{"pay 5-a"},
			want: []string{"5-a: admitted > lacks state.invoice"}},
		{name: "the same read with other arguments is missing",
			after: []string{"    identity:", "    canonical: {invoice: args.invoice.upperAscii()}\n    identity:"},
			steps: []string{"pay 5-a", "pay 5-B"},
			want:  []string{"5-a: admitted > lacks state.invoice"}},
		{name: "state that was never read is missing",
			before: []string{"beneficiary: {type: string}", "beneficiary: {type: string, maxLength: 2}"},
			steps:  []string{"pay 5-a"},
			want:   []string{"5-a: blocked invalid_arguments > lacks state.invoice"}},
		{name: "the answer of a new policy service is missing",
			after: []string{
				"policy:\n", "policy:\n  - {name: risk, actions: payment.release, ask: {connector: erp, opa: /v1/data/x}}\n",
			}, steps: []string{"pay 5-a"},
			want: []string{"5-a: admitted > lacks an answer of the service of rule risk"}},
		{name: "a new on_unavailable applies to a recorded outage",
			after: assumed, steps: []string{"down: erp", "pay 5-a"},
			want: []string{"5-a: paused state_unavailable > admitted"}},
		{name: "an assumed value is not reused as a fact",
			before: assumed, steps: []string{"down: erp", "pay 5-a"},
			want: []string{"5-a: admitted > paused state_unavailable"}},
		{name: "an action that is gone", after: []string{
			"  invoice.read:", "  invoice.get:", " invoice.read,", " invoice.get,",
		}, steps: []string{readInARun},
			want: []string{"5-a: admitted > blocked unknown_action"}},
		{name: "a new order of steps",
			after: afterRead, steps: []string{"pay 5-a, run: r", readInARun, "pay 5-b, run: r"},
			want: []string{"5-a: admitted > blocked not_offered"}},
		{name: "a step that is blocked holds up the next",
			before: afterRead, after: slices.Concat(afterRead, noReads), steps: []string{readInARun, "pay 5-a, run: r"},
			want: []string{
				"5-a: admitted > blocked policy_blocked", "5-a: admitted > blocked not_offered, after invoice.read",
			}},
		{name: "the branch stops a run that the record did not",
			after: noReads, steps: []string{readInARun, readInARun, readInARun, "pay 5-a, run: r"},
			want: []string{
				"5-a: admitted > blocked policy_blocked", "5-a: admitted > blocked policy_blocked",
				"5-a: admitted > blocked policy_blocked run_ended",
				"5-a: admitted > blocked run_ended",
			}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			before := treasury(t, c.before...)
			h := runSteps(t, before, c.steps...)
			st.Want(t, "true", h.replay(replay.Options{Release: before}).OK)
			report := h.replay(replay.Options{Release: treasury(t, c.after...)})
			if got, want := h.changes(report), strings.Join(c.want, "\n"); got != want || report.OK != (want == "") ||
				report.Changed+report.Missing != len(c.want) {
				t.Errorf("ok is %v, with\n%s\nwant\n%s", report.OK, got, want)
			}
		})
	}
}

func TestBranchUsesNewIDs(t *testing.T) {
	h := runSteps(t, treasury(t), "pay 5000-a, run: r", "approve: controller")
	export, seen := h.export().String(), map[string]bool{}
	for range 2 {
		report := h.replay(replay.Options{Release: treasury(t, twoApprove...), Run: "r"})
		c := slices.Collect(report.Changes())[0]
		st.Want(t, fmt.Sprint(h.intents()[0], " verified ", kernel.RunID("person:clerk", "r"), " ", c.Now.Run),
			c.Was.Intent, c.State, c.Was.Run, report.Runs[0].Branch)
		for _, id := range []string{report.World, c.Now.Run, c.Now.Intent} {
			if seen[id] || strings.Contains(export, id) {
				t.Errorf("%q is not new", id)
			}
			seen[id] = true
		}
	}
}

func TestErasedContentIsCounted(t *testing.T) {
	r := treasury(t, slices.Concat(small, rule(`history.exists(h, h.args.invoice == "x")`, "block"))...)
	h := runSteps(t, r, "pay 900-a", "pay 900-a", "pay 200-b", "pay 1-a", tomorrow, "pay 7-c")
	counts := func(r *replay.Report) string { return fmt.Sprint(r.OK, r.Same, r.Changed, r.Erased, r.Inexact) }
	h.eraseFirst()
	st.Want(t, "true 4 0 2 0", counts(h.replay(replay.Options{Release: r})))
	// The erased intent's spending is in the recorded total, but a budget with another name cannot count it.
	st.Want(t, "false 3 1 2 3",
		counts(h.replay(replay.Options{Release: treasury(t, "daily-spend", "daily", small[0], small[1])})))

	h = runSteps(t, r, tomorrow, "pay 1-a")
	h.eraseFirst()
	st.Want(t, "false 0 0 2 0",
		counts(h.replay(replay.Options{}))) // the second depends on the first, so nothing can be replayed
}
