// Package recipes runs the contracts in docs/recipes.md on a real server, and checks what the page
// says about each of them.
package recipes

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// recipe is a section of the page, with the proposal that the section shows.
type recipe struct {
	heading, action, args string
	// result and effect are what a successful proposal returns and adds to the ledger.
	result, effect string
}

var (
	setValue = recipe{
		heading: "Set a value",
		action:  "service.scale",
		args:    `{"service":"web","replicas":5}`,
		result:  `{"replicas":5}`,
		effect:  "scaled to 5",
	}
	refund = recipe{
		heading: "Refund part of a charge",
		action:  "refund.create",
		args:    `{"charge":"ch_1","amount":"20 USD","reference":"return-1"}`,
		result:  `{"refund":"re_1"}`,
		effect:  "refunded 2000",
	}
	job = recipe{
		heading: "Start an asynchronous job",
		action:  "export.run",
		args:    `{"month":"2030-01"}`,
		result:  `{"file":"2030-01.csv"}`,
		effect:  "started 2030-01",
	}
	deletion = recipe{
		heading: "Delete an object",
		action:  "file.delete",
		args:    `{"project":"site","file":"old.html"}`,
		effect:  `deleted "1"`,
	}
)

// fixture is a server that runs one recipe against a new target.
type fixture struct {
	recipe recipe
	site   *st.Site
	target *target
}

func start(t *testing.T, r recipe) *fixture {
	t.Helper()
	page := string(st.Must(os.ReadFile("../../docs/recipes.md"))(t))
	_, section, found := strings.Cut(page, "\n## "+r.heading+"\n")
	if !found {
		t.Fatalf("the page has no section %q", r.heading)
	}
	_, release, _ := strings.Cut(section, "```yaml\n")
	release, _, _ = strings.Cut(release, "```")

	f := &fixture{recipe: r, site: st.Start(t, server.Config{}), target: newTarget()}
	listener := httptest.NewServer(f.target)
	t.Cleanup(listener.Close)
	f.site.Serve(release,
		"https://api.example.com", listener.URL,
		"env.API_TOKEN", "env.SECRET",
		// Shorten the 40 seconds for which a lost job request stays in doubt.
		"timeout: 10s", "timeout: 3s",
		"settles_within: 30s", "settles_within: 1s",
	)
	return f
}

// proposal returns the recipe's proposal, with each old text in its arguments replaced by a new one.
func (f *fixture) proposal(oldnew ...string) api.Proposal {
	args := strings.NewReplacer(oldnew...).Replace(f.recipe.args)
	return api.Proposal{Action: f.recipe.action, Args: json.RawMessage(args)}
}

// propose makes that proposal and waits for its outcome.
func (f *fixture) propose(oldnew ...string) api.Decision {
	return f.site.Propose(f.proposal(oldnew...), st.Patience)
}

func TestRecipesTakeEffectOnceDespiteLostMessagesAndRepeats(t *testing.T) {
	t.Parallel()
	for _, r := range []recipe{setValue, refund, job, deletion} {
		for injected, writes := range map[fault]int{noFault: 1, lostReply: 1, lostRequest: 2} {
			t.Run(r.action+"/"+string(injected), func(t *testing.T) {
				t.Parallel()
				f := start(t, r)
				f.target.update(func() { f.target.fault = injected })
				want := fmt.Sprintf("200 verified writes=%d [%s]", writes, r.effect)

				first := f.propose()
				st.Want(t, want, st.Outcome(first), f.target.summary())
				repeat := f.propose()
				st.Want(t, want, st.Outcome(repeat), f.target.summary())
				if !repeat.Duplicate || repeat.Intent.ID != first.Intent.ID {
					t.Fatalf("the repeat did not join the first intent: %+v", repeat)
				}
				if r.result != "" {
					st.Want(t, r.result, string(repeat.Intent.Result))
				}
			})
		}
	}
}

func TestValueIsSetAgainAfterSomeoneChangesIt(t *testing.T) {
	t.Parallel()
	f := start(t, setValue)
	f.propose()
	f.target.update(func() {
		f.target.replicas = 1
		f.target.version++
	})
	st.Want(t, "200 verified writes=2 [scaled to 5, scaled to 5]", st.Outcome(f.propose()), f.target.summary())
}

func TestRefundsAreIdentifiedByReference(t *testing.T) {
	t.Parallel()
	f := start(t, refund)
	f.propose()

	otherAmount := f.propose("20 USD", "25 USD")
	st.Want(t, "blocked already_done", otherAmount.Decision, otherAmount.Reasons[0].Code)
	second := f.propose("return-1", "return-2")
	st.Want(t, `verified {"refund":"re_2"}`, second.Intent.State, string(second.Intent.Result))
	tooMuch := f.propose("return-1", "return-3")
	st.Want(t, "blocked precondition_failed", tooMuch.Decision, tooMuch.Reasons[0].Code)
	st.Want(t, "writes=2 [refunded 2000, refunded 2000]", f.target.summary())
}

func TestRunningJobIsJoinedAndPolledUntilDone(t *testing.T) {
	t.Parallel()
	f := start(t, job)
	f.target.update(func() { f.target.jobStatus = "running" })
	first := f.site.Propose(f.proposal(), 0)
	// After a second poll, the result of the first one has been stored.
	st.Receive(t, f.target.jobPolled)
	st.Receive(t, f.target.jobPolled)

	repeat := f.site.Propose(f.proposal(), 0)
	st.Want(t, "true verifying "+first.Intent.ID, repeat.Duplicate, repeat.Intent.State, repeat.Intent.ID)
	f.target.update(func() { f.target.jobStatus = "done" })
	st.Want(t, "200 verified writes=1 [started 2030-01]", st.Outcome(f.propose()), f.target.summary())
}

func TestFailedJobCanBeStartedAgain(t *testing.T) {
	t.Parallel()
	f := start(t, job)
	f.target.update(func() { f.target.jobStatus = "failed" })
	st.Want(t, "424 failed", st.Outcome(f.propose()))
	f.target.update(func() { f.target.jobStatus = "done" })
	st.Want(t, "200 verified writes=2 [started 2030-01, started 2030-01]", st.Outcome(f.propose()), f.target.summary())
}

func TestRecreatedFileIsDeletedOnlyWithRepeatOf(t *testing.T) {
	t.Parallel()
	f := start(t, deletion)
	first := f.propose()
	f.target.update(func() { f.target.fileETag = `"2"` })

	retry := f.propose()
	st.Want(t, `conflict done_before writes=1 [deleted "1"]`, retry.Decision, retry.Reasons[0].Code, f.target.summary())
	repeat := f.proposal()
	repeat.RepeatOf = first.Intent.ID
	decision := f.site.Propose(repeat, st.Patience)
	st.Want(t, `200 verified writes=2 [deleted "1", deleted "2"]`, st.Outcome(decision), f.target.summary())
}

func TestDeletingMissingFileIsBlocked(t *testing.T) {
	t.Parallel()
	f := start(t, deletion)
	f.target.update(func() { f.target.fileETag = "" })
	decision := f.propose()
	st.Want(t, "blocked invalid_arguments writes=0 []", decision.Decision, decision.Reasons[0].Code, f.target.summary())
}

func TestLostAccessIsNotMistakenForDeletion(t *testing.T) {
	t.Parallel()
	f := start(t, deletion)
	f.target.update(func() {
		f.target.loseAccessOnDelete = true
		f.target.fault = lostReply
	})
	decision := f.site.Propose(f.proposal(), 0)
	intent := decision.Intent
	for intent.State == api.Queued || intent.State == api.Sending {
		next := st.Must(f.site.Agent.Intent(t.Context(), intent.ID, 100*time.Millisecond))(t)
		intent = &next
	}
	after := st.Must(f.site.Agent.Reconcile(t.Context(), intent.ID))(t)
	st.Want(t, "unknown writes=1 []", after.State, f.target.summary())
}
