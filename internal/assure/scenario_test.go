package assure_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/softkey"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestDocumentedScenariosPassWithoutCallingLiveSystems(t *testing.T) {
	live := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a live system was reached")
	}))
	defer live.Close()
	contract := edited(t, Documented(t, "../../docs/own-api.md"), "https://tracker.example.com", live.URL,
		"${{ env.TRACKER_TOKEN }}", "set")
	_, report := runScenarios(t, parsed(t, contract), Documented(t, "../../docs/scenarios.md"))
	Want(t, "2 []", report.Passed, failures(report))

	// The page shows the failure of a contract that is not bound to the version.
	_, report = runScenarios(t,
		parsed(t, edited(t, contract, "keep: [status, version]", "keep: [status, version]\n        bind: [status]",
			"version: ${{ state.ticket.version }}", "version: 3")), Documented(t, "../../docs/scenarios.md"))
	f := report.Scenarios[1].Failure
	shown := fmt.Sprintf("scenarios/tickets.yaml:%d: %s\n    %s\n", f.Line, f.Step, strings.Join(f.Lines(), "\n    "))
	if !strings.Contains(string(Must(os.ReadFile("../../docs/scenarios.md"))(t)), shown) {
		t.Errorf("the page does not show:\n%s", shown)
	}
}

func TestAScenarioFailsAtItsFirstDifference(t *testing.T) {
	t.Parallel()
	r, text := example(t, "treasury")
	const paid = "paid 500.00 GBP to acme for INV-1001"
	for scenario, want := range map[string]string{
		"steps: [" + small + "}], ledger: []": "in the end:   ledger: | +   " + paid,
		"steps: [" + small + "}], ledger: [" + paid +
			", again]": "in the end:   ledger: |     " + paid + " | -   again",
		"steps: [" + large + ", expect: {decision: admitted}}], ledger: []":                       "propose payment.release: - decision: admitted | + decision: needs_approval |   because approval_required: rule large-payments",
		"steps: [" + large + ", expect: {reasons: []}}], ledger: []":                              `propose payment.release: - reasons: [] | + reasons: ["approval_required"]`,
		"steps: [" + large + ", expect: {says: budget}}], ledger: []":                             "propose payment.release: - says: budget",
		"steps: [" + small + ", expect: {result: {payment: PAY-2}}}], ledger: []":                 `propose payment.release: - result: {"payment":"PAY-2"} | + result: {"payment":"PAY-1"}`,
		"steps: [" + small + ", expect: {attempts: 2, duplicate: true}}], ledger: []":             "propose payment.release: - attempts: 2 | + attempts: 1 | - duplicate: true | + duplicate: false",
		"steps: [" + large + "}, {approve: clerk}], ledger: []":                                   "approve clerk: - refused: false | + refused: true |   because person:clerk asked for this",
		"steps: [" + small + "}, {propose: invoice.read, expect: {state: verified}}], ledger: []": "propose invoice.read: - state: verified | + state: (none)",
		"steps: [{propose: payment.release}, {approve: controller}], ledger: []":                  "approve controller: - refused: false | + refused: true |   because there is no such intent",
		"steps: [{fault: lose_reply}, " + large +
			"}], ledger: []": "in the end: the fault lose_reply never happened",
		"steps: [{wait: 1s}], ledger: [], world: {grants: {agent: {agent: 'no one'}}}": "the world: s.yaml:",

		"steps: [" + large + "}], ledger: [paid]": "in the end:   ledger: | -   paid |   because approval_required",

		"steps: [" + small + "}], ledger: [], world: {fixtures: {bank: [{request: {}, when: facts.nothing}]}}": "propose payment.release: the fixture at s.yaml:",
	} {
		_, report := runScenarios(t, r, withScenarios(text, "  - {name: it, "+scenario+"}"))
		if got := fmt.Sprint(failures(report)); report.OK || !strings.HasPrefix(got, "["+want) {
			t.Errorf("%s\n gave %s\n want %s", scenario, got, want)
		}
	}
}

// A missing fixture makes the state unavailable, so the decision is the expected "paused". The scenario must still
// fail.
func TestAMissingFixtureFailsWhateverIsExpected(t *testing.T) {
	r, _ := example(t, "treasury")
	_, report := runScenarios(t, r,
		"version: 1\nscenarios: [{name: it, ledger: [], steps: ["+small+", expect: {decision: paused}}]}]")
	Want(t, `[propose payment.release: no fixture of erp answers {"get":"/invoices/INV-1001"}] [invoice.read invoice.reschedule]`, failures(report), report.Unproposed)
}

func TestFixtureResultMustHaveTheConnectorsTypes(t *testing.T) {
	r, text := example(t, "treasury")
	for result, want := range map[string]string{
		`status: "404"`: `its status is "404", where a connector gives a value like 200`, `ok: "no"`: `its ok is "no"`,
	} {
		_, report := runScenarios(t, r,
			withScenarios(text, "  - {name: it, ledger: [], steps: ["+small+
				"}], world: {fixtures: {erp: [{request: {}, result: {"+result+"}}]}}}"))
		if got := fmt.Sprint(failures(report)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", result, got)
		}
	}
}

func TestScenariosAreFoundAtAnyDepth(t *testing.T) {
	t.Chdir(t.TempDir())
	Check(t, os.CopyFS(assure.Folder, fstest.MapFS{
		"a.yaml": {}, "incidents/2030/b.YML": {}, "notes.md": {}, ".swap.yaml": {}, ".old/c.yaml": {},
	}))
	var names []string
	for _, f := range Must(assure.Find("doorsill.yaml"))(t) {
		names = append(names, filepath.ToSlash(f.Name))
	}
	Want(t, "[scenarios/a.yaml scenarios/incidents/2030/b.YML] 2", names, len(Must(assure.Find("doorsill.yaml", "."))(t)))
}

func TestEveryKindOfStep(t *testing.T) {
	key := softkey.New("ES256")
	r, text := example(t, "treasury", "role: controller, count: 1", "role: controller, passkey: true, count: 1",
		"\nbudgets:", "\npasskeys: {person:controller: "+key.Line()+"}\nbudgets:")
	_, report := runScenarios(t, r,
		withScenarios(text, strings.NewReplacer("SMALL", small, "LARGE", large).Replace(paysLarge+`
  - name: people
    ledger: []
    steps:
      - LARGE, name: first}
      - {approve: controller, hold: true, expect: {state: queued}}
      - {revoke_approval: controller, expect: {state: awaiting_approval}}
      - {reject: controller, expect: {reasons: approval_rejected}}
      - LARGE}
      - {cancel: clerk, expect: {reasons: cancelled}}
      - LARGE}
      - {wait: 61m, expect: {reasons: approval_expired}}
      - LARGE}
      - {revoke: agent, expect: {reasons: grant_revoked}}
      - {wait: 0s, intent: first, expect: {reasons: approval_rejected, summary: Pay 5000.00 GBP to acme for INV-1002}}
  - name: a stale hash
    ledger: []
    steps:
      - {read_state: payment.release, args: {invoice: INV-1001}}
      - change: {invoices: {INV-1001: {version: 32}}}
      - SMALL, expect: {decision: conflict, says: moved from 31 to 32}}
  - name: doubt
    ledger: []
    steps:
      - fault: false_success
      - SMALL, expect: {state: verifying}}
      - {wait: 3m, expect: {state: escalated}}
      - {resolve: admin, outcome: not_applied, force: true, expect: {state: failed}}
  - name: an outage
    ledger: [paid 500.00 GBP to acme for INV-1001]
    steps:
      - down: bank
      - SMALL, expect: {state: queued, reasons: not_sent}}
      - up: bank
      - {wait: 5s, expect: {state: verified, attempts: 2}}
  - name: a repeat that is meant, of an id that needs escaping
    world:
      now: "2031-05-05T12:00:00+02:00"
      facts: {invoices: {"A 1": {version: 1, due: soon}}}
      grants: {agent: {constraints: [{actions: [invoice.reschedule], arg: due, match: ["2031-*"]}], uses: 2}}
    ledger: [A 1 is due on 2031-06-01, A 1 is due on 2031-06-01]
    steps:
      - {propose: invoice.reschedule, args: {invoice: A 1, due: "2032-06-01"}, expect: {reasons: outside_grant}}
      - {propose: invoice.reschedule, args: &move {invoice: A 1, due: "2031-06-01"}, name: move}
      - {propose: invoice.reschedule, args: *move, expect: {duplicate: true}}
      - {propose: invoice.reschedule, args: *move, repeat_of: move, expect: {duplicate: false, state: verified}}
      - {compensate: move, expect: {decision: blocked}}
`)))
	Want(t, "6 []", report.Passed, failures(report))
}

func TestInvalidScenarioIsReportedWithFileAndLine(t *testing.T) {
	r, _ := example(t, "treasury")
	for step, want := range map[string]string{
		"propse: payment.release":                        `did you mean "propose"`,
		"propose: payment.relase":                        `did you mean "payment.release"`,
		"{propose: invoice.read, wait: 1s}":              "a step does one of",
		"{propose: invoice.read, as: nobody}":            "choose from agent",
		"{propose: invoice.read, expect: {state: done}}": `"done" is not known`,
		"{propose: invoice.read, expect: {}}":            "is empty",
		"{wait: 1s, expect: {decision: admitted}}":       "is not a field here",
		"approve: admin":                                 "nothing has been proposed yet",
		"wait: soon":                                     "not a duration",
		"fault: lost_reply":                              `did you mean "lose_reply"`,
		"down: bnak":                                     `did you mean "bank"`,
		"compensate: first":                              "no choices",
		"just words":                                     "must be a mapping",
	} {
		_, err := assure.Load(r,
			scenarioFile("version: 1\nscenarios:\n  - name: it\n    ledger: []\n    steps:\n      - "+step))
		if diagnostics, _ := errors.AsType[yamlfile.Diagnostics](err); len(diagnostics) != 1 ||
			!regexp.MustCompile(`^s\.yaml:6: .*`+regexp.QuoteMeta(want)).MatchString(diagnostics[0].String()) {
			t.Errorf("%s gives %v, want %s", step, err, want)
		}
	}
	for world, want := range map[string]string{
		"fixtures: {bnak: []}":                                               `did you mean "bank"`,
		"fixtures: {bank: [{request: {gte: /}}]}":                            `did you mean "get"`,
		"fixtures: {bank: [{request: {}, result: {code: 1}}]}":               "is not a field here",
		"fixtures: {bank: [{request: {}, set: {a: 1}}]}":                     "goes in the ledger",
		"fixtures: {bank: [{request: {}, when: id == 1}]}":                   `no variable "id"`,
		"fixtures: {bank: [{request: {get: '/{facts}'}}]}":                   "is a variable already",
		"fixtures: {bank: [{result: {}}]}":                                   "is missing",
		"grants: {agent: {max_amount: lots}}":                                "max_amount",
		"cases: {c: {status: open, claims: [{id: a, kind: b, content: 1}]}}": "purposes: is missing",
		"now: tomorrow": "must be a time",
		"facts: [1]":    "must be a mapping",
	} {
		_, err := assure.Load(r,
			scenarioFile("version: 1\nscenarios: [{name: it, ledger: [], steps: [wait: 1s]}]\nworld:\n  "+world))
		if diagnostics, _ := errors.AsType[yamlfile.Diagnostics](err); len(diagnostics) != 1 ||
			diagnostics[0].Line != 4 || !strings.Contains(diagnostics[0].String(), want) {
			t.Errorf("%s gives %v, want %s", world, err, want)
		}
	}
	_, err := assure.Load(r, scenarioFile("version: 1\nconnectors: {}\nactions: {}\npolicy: []"))
	diagnostics, _ := errors.AsType[yamlfile.Diagnostics](err)
	Want(t, "1 true", len(diagnostics), strings.Contains(err.Error(), "name a release with --config"))
	_, err = assure.Test(t.Context(), r, nil)
	Want(t, "true", errors.Is(err, assure.ErrNoScenarios))
}

func TestJUnitListsAndEscapesEachScenario(t *testing.T) {
	r, text := example(t, "treasury")
	_, report := runScenarios(t, r,
		withScenarios(text, paysSmall+`  - {name: "<b> & \e", ledger: ["]]>"], steps: [wait: 1s]}`))
	var read struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	Check(t, xml.Unmarshal(report.JUnit(), &read))
	Want(t, "2 1 [{small } {<b> & \ufffd   ledger:\n-   ]]>}]", read.Tests, read.Failures, read.Cases)
}
