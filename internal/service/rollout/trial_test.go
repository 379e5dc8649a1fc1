package rollout_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/engine/active"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func findings(r api.TrialReport) (all []string) {
	for _, f := range r.Findings {
		all = append(all, fmt.Sprintf("%d %s %s%v>%s%v%s%s", f.Count, f.Action, f.Active.Decision, f.Active.Reasons,
			f.Trial.Decision, f.Trial.Reasons, map[bool]string{true: " request"}[f.Request], f.Undecided))
	}
	slices.Sort(all)
	return all
}

func TestShadowCountsDifferences(t *testing.T) {
	one, two := startTwo(t)
	one.try(one.push(stricter), 0)
	for n, s := range []site{one, two, one, two} {
		Want(t, "200 verified", Outcome(s.pay(fmt.Sprint(n), 1+199*(n/2))))
	}
	Want(t, "[0 1 2 3]", one.Target.Effects())
	Want(t, "true unknown_action", two.pay("3", 200).Duplicate, two.Propose(Do("made-up", 1), 0).Reasons[0].Code)
	one.report()
	r := two.report()
	Want(t, "4 2 0 [2 pay admitted[]>needs_approval[approval_required]]", r.Same, r.Different, r.Governed, findings(r))
	Want(t, "verified [all large]", Must(one.Admin.Intent(t.Context(), r.Findings[0].Example))(t).State, r.Findings[0].Trial.Rules)
	Must(two.Admin.EndTrial(t.Context(), noNote))(t)
	one.pay("after", 200)
	Want(t, "0 []", one.report().Different, one.report().Findings)
}

func TestShadowHasNoSideEffects(t *testing.T) {
	s := start(t)
	s.try(s.push([]string{"budgets:\n", "budgets:\n  - {name: new, actions: [note], count: 5, window: 1h}\n", "then: allow}",
		"then: allow}\n  - {name: no, actions: [pay], then: block}"}), 0)
	s.Serve(Release) // the trial survives a reload
	s.Propose(Do("note", "a"), Patience)
	s.pay("a", 1)
	Want(t, "[1 pay admitted[]>blocked[policy_blocked]]", findings(s.report()))
	var intents, meters int
	Check(t, s.SQL().QueryRow(`SELECT (SELECT count(*) FROM intents), (SELECT count(*) FROM meters)`).Scan(&intents, &meters))
	Want(t, "4", len(s.Target.Traces())) // a note, and a payment's state, send and readback
	Want(t, "2 1 2", intents, meters, len(regexp.MustCompile(`decision\.made`).FindAll(s.Dump(), -1)))
}

func TestShadowFindings(t *testing.T) {
	s := start(t)
	history := []string{"then: allow}", "then: allow}\n  - {name: again, actions: [pay], when: size(history) > 0, then: pause}"}
	for n, c := range []struct {
		edit []string
		want string
	}{
		{[]string{"name: all", "name: every"}, "[]"},
		{changedRequest, "[2 pay admitted[]>admitted[] request]"},
		{history, "[1 pay admitted[]>paused[policy_paused]]"},
		{[]string{"2000 GBP", "7 GBP"}, "[1 pay admitted[]>blocked[budget_exhausted]]"},
		{[]string{"2000 GBP, window: 24h", "9 GBP, window: 48h"}, "[1 pay admitted[]>blocked[budget_exhausted]]"},
		{[]string{"post: /echo, json: \"", "post: /other, json: \""},
			"[2 pay []>[]it needs a read through bank that the live decision did not make]"},
		{[]string{"account:$", "ledger:$"}, "[2 pay []>[]it gives the proposal another consequence or resource than stored intents have]"},
		{[]string{"  pay:", "  settle:", "[pay]", "[settle]"}, "[2 pay admitted[]>blocked[unknown_action]]"},
	} {
		s.try(s.push(c.edit), 0)
		for k := range 2 {
			Want(t, "200 verified", Outcome(s.Propose(Pay(fmt.Sprint(n, "-", k), fmt.Sprint(n), 1), Patience)))
			s.report()
		}
		Want(t, c.want, findings(s.report()))
	}
	s.try(s.push([]string{"  note:", "  jot:", "action: note", "action: jot"}), 0)
	s.Propose(Do("jot", "a"), 0)
	Want(t, "[1 jot blocked[unknown_action]>admitted[]]", findings(s.report()))
}

func TestUnloadableShadowDoesNotFailProposals(t *testing.T) {
	s := start(t)
	id := s.try(s.push(stricter), 0).Release
	Must(s.SQL().Exec(`UPDATE manifests SET source = ? WHERE id = ?`, []byte("[]"), id))(t)
	Want(t, "200 verified 1", Outcome(s.pay("a", 200)), s.report().Skipped)
}

func TestCanaryIsChosenByRequestor(t *testing.T) {
	one, two := startTwo(t)
	in, out := one.canaryTokens(one.try(one.push(stricter, []string{"  look:", "  peek:"}), 50))
	child := Must(two.withAgent(in).Agent.Delegate(t.Context(), api.NewGrant{Terms: api.Terms{Agent: "agent:another"}}))(t).Token
	for n, s := range []site{one, two, one, two} {
		p := Pay(fmt.Sprint("in", n), "a", 101+n)
		p.Run, p.Model = fmt.Sprint("run", n), fmt.Sprint("model", n)
		Want(t, "202 awaiting_approval 200 verified", Outcome(s.withAgent([]string{in, child}[n/2]).Propose(p, Patience)),
			Outcome(s.withAgent(out).pay(fmt.Sprint("out", n), 101)))
	}
	offers := func(token string) bool {
		return slices.ContainsFunc(Must(two.withAgent(token).Agent.Actions(t.Context()))(t).Actions,
			func(a api.Action) bool { return a.Name == "peek" })
	}
	Want(t, "true false", offers(in), offers(out))
	two.report()
	r := one.report()
	Want(t, "4 [8 pay admitted[]>needs_approval[approval_required]]", r.Governed, findings(r))
}

func TestLargerCanaryIncludesSmallerOne(t *testing.T) {
	counts := map[int]int{}
	for n := range 2000 {
		was := false
		for _, share := range []int{0, 10, 50, 100} {
			is := active.InCanary(api.Trial{Release: "rel_1", Share: share}, fmt.Sprint("person:", n))
			if was && !is {
				t.Fatalf("person:%d left the canary when its share grew to %d", n, share)
			}
			if is {
				counts[share]++
			}
			was = is
		}
	}
	Want(t, "0 true true 2000", counts[0], counts[10] > 150 && counts[10] < 250, counts[50] > 900 && counts[50] < 1100, counts[100])
}

func TestCanarySharesIntentsBudgetsAndFences(t *testing.T) {
	one, two := startTwo(t)
	in, out := one.canaryTokens(one.try(one.push(changedRequest), 50))
	race := func(count int, proposal func(int) api.Proposal) map[string]int {
		var racers sync.WaitGroup
		var mu sync.Mutex
		outcomes := map[string]int{}
		for n := range count {
			racers.Go(func() {
				d := []site{one, two}[n/2%2].withAgent([]string{in, out}[n%2]).Propose(proposal(n), Patience)
				mu.Lock()
				defer mu.Unlock()
				outcomes[Outcome(d)]++
			})
		}
		racers.Wait()
		return outcomes
	}
	Want(t, "map[200 verified:8] [once]", race(8, func(int) api.Proposal { return Pay("once", "once", 1) }), one.Target.Effects())
	Want(t, "map[200 verified:8] 1", race(8, func(n int) api.Proposal { return Pay(fmt.Sprint("f", n), "shared", 1) }), one.Target.Peak("shared"))
	Want(t, "map[200 verified:4 403 budget_exhausted:8] 13",
		race(12, func(n int) api.Proposal { return Pay(fmt.Sprint(n), fmt.Sprint(n), 400) }), len(one.Target.Effects()))
}

func TestIntentIsGatedUnderItsOwnRelease(t *testing.T) {
	one, two := startTwo(t)
	roomy := []string{"2000 GBP", "9000 GBP"}
	active := one.activate(one.push(anyApprover, roomy))
	id := one.push(anyApprover, roomy, changedRequest)
	in, _ := one.canaryTokens(api.Trial{Release: id, Share: 50})
	one, two = one.withAgent(in), two.withAgent(in)
	before := one.pay("before", 600)
	one.try(id, 50)
	during, dropped, promoted := two.pay("during", 600), two.pay("dropped", 600), two.pay("promoted", 600)
	Want(t, "verified verified", finalState(two.Approve(before.Intent)), finalState(one.Approve(during.Intent)))

	release := one.Target.Hold("bank")
	sent := two.Propose(Pay("sent", "sent", 1), 0)
	for Receive(t, one.Target.Arrived) != "sent" {
	}
	after := one.rollBack()
	Want(t, active+" ", after.Active, after.Trial.Release)
	release()
	Want(t, "verified stopped contract_changed", Must(one.Agent.Intent(t.Context(), sent.Intent.ID, Patience))(t).State,
		finalState(two.Approve(dropped.Intent)))
	one.try(id, 100)
	Want(t, "true", two.activate(id) == id && one.report().Rollout.Trial == api.Trial{})
	Want(t, "verified [before during promoted sent]", finalState(one.Approve(promoted.Intent)), one.Target.Effects())
	Want(t, "trial.began person:admin,trial.ended person:admin,release.activated person:admin",
		strings.Join(one.history()[len(one.history())-3:], ","))
}

func TestCanaryIntentUsesActivePolicyAfterTrialEnds(t *testing.T) {
	one, two := startTwo(t)
	one.try(one.push(anyApprover), 100)
	waiting := two.pay("a", 600)
	Must(one.Admin.EndTrial(t.Context(), noNote))(t)
	Must(two.Admin.Approve(t.Context(), waiting.Intent.ID, api.Opinion{Digest: waiting.Intent.Digest}))(t)
	Want(t, "202 awaiting_approval []", Outcome(two.pay("a", 600)), one.Target.Effects())
	Want(t, "true", bytes.Contains(one.Dump(), []byte("gate.held")))
}

func TestCanaryIsRefusedForIncompatibleReleases(t *testing.T) {
	s := start(t)
	for words, edit := range map[string][]string{
		"might not be detected":  append(rekeyed, addSection("rekey: [pay]")...),
		"its own spending":       {"name: spend", "name: outlay"},
		"a different per":        {"window: 24h", "window: 24h, per: agent.id"},
		"another name for paced": {"  paced:\n    effect", "  slow:\n    effect"},
		"uses a worker":          {"concurrency: 2", "worker: true"},
		"nothing to try":         {"  pay:\n", "  pay:\n    description: Pay.\n"},
	} {
		wantRefused(s.Admin.TryRelease(t.Context(), s.push(edit), api.NewTrial{Share: 10}))(t, 409, words)
	}
	s.try(s.push([]string{"2000 GBP, window: 24h", "900 GBP, window: 1h"}), 10)
	wantRefused(s.Admin.TryRelease(t.Context(), s.push(stricter), api.NewTrial{}))(t, 409, "end that trial first")
	Want(t, "400", Status(s.Admin.TryRelease(t.Context(), s.push(stricter), api.NewTrial{Share: 101})))
}

func TestCanarySurvivesRestartAndIsVisibleToApprovers(t *testing.T) {
	s := start(t)
	s.try(s.push([]string{"then: allow}", "then: allow}\n  - {name: notes, actions: [note], then: approve, approvers: {role: editor}}"}), 100)
	Check(t, s.Stop(t.Context()))
	s = site{s.Replica(), t}
	waiting := s.Propose(Do("note", "a"), Patience)
	Want(t, "202 awaiting_approval 1", Outcome(waiting), len(Must(s.person("editor", "editor").Intents(t.Context(), "", client.Page{}))(t).Intents))
}
