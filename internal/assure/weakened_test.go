package assure_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/assure/conformance"
	"github.com/doorsill/doorsill/internal/assure/profile"
	"github.com/doorsill/doorsill/internal/assure/scorecard"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	paymentReadback = `    readback:
      connector: bank
      get: /payments/${{ intent.key }}
      absent: result.status == 404
      pending: result.body.status == "reserved"
      applied: >-
        result.body.status == "settled" && money(result.body.amount) == args.amount
        && result.body.beneficiary == args.beneficiary
    returns:
      payment: ${{ result.body.id }}
`
	sameAmount = "args.amount == money(state.invoice.amount) && "
)

// weakenings are edits that weaken the treasury's contract, but with which its simple payment scenario still passes.
var weakenings = map[string][]string{
	"none":                nil,
	"no readback":         {paymentReadback, "    readback: none\n"},
	"wrongly conditional": {"settles_within: 20s", "conditional: true"},
	"a bad readback": {
		"get: /payments/${{ intent.key }}", "get: /payments/${{ args.invoice }}",
		"absent: result.status == 404\n      pending: result.body.status == \"reserved\"\n      applied: >-\n        result", "absent: '!answer.hasValue()'\n      applied: >-\n        answer.hasValue() || result", "      payment: ${{ result.body.id }}", "      paid: true",
	},
	"a wide identity": {"identity: ${{ args.invoice }}", `identity: ["${{ args.invoice }}", "${{ requestor.id }}"]`},
	"no bounds": {
		sameAmount, "", `money("1000 GBP")`, `money("1000000 GBP")`, "amount: 20000 GBP", "amount: 2000000 GBP",
	},
	"nothing bound": {
		"keep: [status, version, amount, beneficiary]",
		"keep: [status, version, amount, beneficiary]\n        bind: false",
		"        invoice_version: ${{ state.invoice.version }}\n", "",
	},
}

func TestConformanceBreaksWhereAContractIsWeakened(t *testing.T) {
	for name, want := range map[string]string{
		"none": "[]", "no readback": "[false-success]", "wrongly conditional": "[late-arrival]",
		"a wide identity": "[swap-requestor]", "no bounds": "[pounds-to-pence]",
		"a bad readback": "[timeout-after-commit late-arrival false-success remove-runtime]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, text := example(t, "treasury", weakenings[name]...)
			sandbox, tested := runScenarios(t, r, withScenarios(text, paysSmall))
			report, broke := Must(conformance.Run(t.Context(), sandbox, tested))(t), []string{}
			for _, row := range report.Tables[0].Rows {
				if slices.ContainsFunc(row.Cells, func(c conformance.Cell) bool {
					return c.Verdict != row.Cells[0].Verdict
				}) || len(row.Cells) != 7 {
					t.Errorf("the doors differ: %v", row)
				} else if row.Cells[0].Verdict == conformance.Broke {
					broke = append(broke, row.Mutation)
				}
			}
			Want(t, fmt.Sprint("[] ", want, " ", name == "none", " [invoice.reschedule]"), failures(tested), broke,
				report.OK, report.Uncovered)
		})
	}
}

func TestAWaiverExcusesOneMutationOfOneAction(t *testing.T) {
	r, text := example(t, "treasury", weakenings["no readback"]...)
	sandbox, tested := runScenarios(t, r, withScenarios(text, paysSmall))
	for waiver, want := range map[string]string{
		"payment.*:false-success": "waived", "invoice.*:false-success": "broke", "*:late-arrival": "broke",
	} {
		doors := conformance.Open(sandbox, Must(conformance.ParseWaiver(waiver))(t))
		Want(t, want, doors.RunMutation(t.Context(), sandbox.Baselines(t.Context(), tested)[0], "false-success").Verdict)
		doors.Close()
	}
}

func TestChecksFailWhenNoScenarioHasAnEffect(t *testing.T) {
	r, text := example(t, "treasury")
	sandbox, tested := runScenarios(t, r, withScenarios(text, "  - {name: waits, ledger: [], steps: ["+large+"}]}"))
	card := Must(scorecard.Sheet{}.ScoreRelease(t.Context(), sandbox, tested, loadOptions(), time.Now()))(t)
	Want(t, "true false false 0", tested.OK, Must(conformance.Run(t.Context(), sandbox, tested))(t).OK,
		Must(profile.Run(t.Context(), r, sandbox, tested))(t).OK, card.Effective)
}

// summary lists the facts that are a profile's state witnesses, the number of open witnesses, and the flags.
func summary(p profile.Profile) string {
	var flips, flags []string
	open := 0
	for k, o := range p.Obligations {
		for _, w := range o.Witnesses {
			if flip := strings.Fields(w.Flip)[0]; k == 0 {
				flips = append(flips, flip[strings.LastIndex(flip, ".")+1:])
			}
			if !w.Closed {
				open++
			}
		}
	}
	for _, f := range p.Flags {
		flags = append(flags, strings.Join(strings.Fields(f.Message)[:3], " "))
	}
	return fmt.Sprintf("%v %d open %q %v", flips, open, flags, p.Misclassified)
}

func TestProfileListsWitnessesAndFlags(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"none":                `true [amount beneficiary status erp] 0 open ["From the gate" "The readback asks"] {6 2 0}`,
		"no readback":         `false [amount beneficiary status erp] 1 open ["From the gate"] {6 2 2}`,
		"no bounds":           `true [beneficiary status erp] 0 open ["From the gate" "The readback asks"] {6 2 0}`,
		"wrongly conditional": `false [amount beneficiary status erp] 1 open ["From the gate" "The readback asks"] {6 2 0}`,
	} {
		r, text := example(t, "treasury", weakenings[name]...)
		sandbox, tested := runScenarios(t, r, withScenarios(text, paysSmall))
		report := Must(profile.Run(t.Context(), r, sandbox, tested))(t)
		Want(t, want, report.OK, summary(report.Actions[0]))
	}
}

func TestProfileFlagsUnguardedWindows(t *testing.T) {
	t.Parallel()
	flags := func(name, scenarios string, edits []string, worldEdits ...string) (all []string) {
		r, text := example(t, name, edits...)
		if scenarios != "" {
			text = withScenarios(text, scenarios)
		}
		sandbox, tested := runScenarios(t, r, edited(t, text, worldEdits...))
		for _, f := range Must(profile.Run(t.Context(), r, sandbox, tested))(t).Actions[0].Flags {
			all = append(all, strings.Join(strings.Fields(f.Message)[:3], " "))
		}
		return all
	}
	const checksVersion = "        when: request.json.version == facts.account.version\n"
	Want(t, "[The readback asks]", flags("limit-change", "", nil))
	Want(t, "[From the gate The readback asks]", flags("limit-change", "", nil, checksVersion, ""))
	Want(t, "[From the gate From the approval The readback asks]",
		flags("treasury", paysLarge, weakenings["nothing bound"]))
	elsewhere := []string{
		"readback:\n      connector: accounts", "readback:\n      connector: audit", "\ncases:",
		"  audit: {http: {url: 'https://audit.example.com'}}\ncases:",
	}
	Want(t, "[]", flags("limit-change", "", elsewhere, "    accounts:\n",
		"    audit: [{request: {}, result: {body: '${{ facts.account }}'}}]\n    accounts:\n"))
}

func scores(card scorecard.Card) (text string) {
	for _, s := range card.Scores {
		text += fmt.Sprint(s.Score)
	}
	return fmt.Sprint(text, " ", card.Effective)
}

func TestScorecardReflectsWeakenedContracts(t *testing.T) {
	remedies := Must(scorecard.ReadSheet("remedies.yaml", []byte(Documented(t, "../../docs/scorecard.md")), true))(t)
	lastDay := time.Date(2030, 3, 31, 23, 0, 0, 0, time.UTC)
	const moves = "  - {name: moves, ledger: [INV-1001 is due on 2030-03-01], steps: [{propose: invoice.reschedule, args: {invoice: INV-1001, due: '2030-03-01'}}]}\n"
	for _, c := range []struct {
		weakening string
		sheet     scorecard.Sheet
		want      string
	}{
		{"none", remedies, "2222222 2"}, {"nothing bound", remedies, "2022222 0"},
		{"no readback", remedies, "2222211 1"}, {"wrongly conditional", scorecard.Sheet{}, "2222220 0"},
	} {
		t.Run(c.weakening, func(t *testing.T) {
			t.Parallel()
			r, text := example(t, "treasury", weakenings[c.weakening]...)
			sandbox, tested := runScenarios(t, r, withScenarios(text, paysSmall+moves))
			Want(t, c.want, scores(Must(c.sheet.ScoreRelease(t.Context(), sandbox, tested, loadOptions(), lastDay))(t)))
		})
	}
}

func TestAnotherSystemIsScoredByItsEvidence(t *testing.T) {
	now := time.Date(2030, 3, 31, 23, 0, 0, 0, time.UTC)
	sheet := Must(scorecard.ReadSheet("other.yaml", []byte(`version: 1
system: another
identity: {owned: true, test: t, passed_at: "2030-03-31T09:00:00Z"}
state: {owned: true, test: t, passed_at: "2030-03-29T09:00:00Z", owner: a team, until: 2030-03-31}
context: {owned: true, test: t, passed_at: "2031-03-31T09:00:00Z"}
action: {owned: false, test: t, passed_at: "2030-03-31T09:00:00Z"}
authority: {owned: true, owner: " ", until: 2030-06-01}
evidence: {owner: a team, until: 2030-03-30}
`), false))(t)
	Want(t, "2100000 0", scores(sheet.Score(now)))
	_, err := scorecard.ReadSheet("blank.yaml", []byte(scorecard.Template()), false)
	Want(t, "blank.yaml:4: system: is empty; name the system", err)
	blank := Must(scorecard.ReadSheet("blank.yaml",
		[]byte(edited(t, scorecard.Template(), "system:", "system: another")), false))(t)
	Want(t, "0000000 0", scores(blank.Score(now)))
	_, err = scorecard.ReadSheet("other.yaml", []byte("version: 1\nsystem: s\nstate: {score: 2, until: soon}"), false)
	diagnostics, _ := errors.AsType[yamlfile.Diagnostics](err)
	Want(t, "2", len(diagnostics))
}
