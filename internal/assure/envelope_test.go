package assure_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance"
	"github.com/doorsill/doorsill/internal/assure/envelope"
	"github.com/doorsill/doorsill/internal/assure/scorecard"
	"github.com/doorsill/doorsill/internal/assure/softkey"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// pendingIntent is a simulation in which the first baseline has been proposed, but not yet approved or sent.
type pendingIntent struct {
	*assure.Simulation
	base *assure.Baseline
	*api.Intent
	release *release.Release
	t       *testing.T
}

func proposeFirst(t *testing.T, r *release.Release, text string) pendingIntent {
	sandbox, tested := runScenarios(t, r, text)
	base := sandbox.Baselines(t.Context(), tested)[0]
	p, proposal := base.Begin(t.Context())
	return pendingIntent{p, base, p.Propose(base.Grant, proposal).Intent, sandbox.Release(), t}
}

func (w pendingIntent) entries() (all []evidence.Entry) {
	var export bytes.Buffer
	w.Export(&export)
	Check(w.t, w.Err())
	Check(w.t, evidence.Read(&export, func(e evidence.Entry) error { all = append(all, e); return nil }))
	return all
}

// checked edits the envelope's JSON text, and returns the verdict with its reason codes.
func (w pendingIntent) checked(file *api.CaseFile, at time.Time, oldnew ...string) string {
	w.t.Helper()
	text := edited(w.t, string(canon.Encode(Must(evidence.NewEnvelope(w.ID, w.entries()))(w.t))), oldnew...)
	f := envelope.Check(w.release, Must(envelope.Parse([]byte(text)))(w.t), file, at)
	return assure.WithReasons(f.Verdict, f.Reasons)
}

func TestEnvelopeVerdictFollowsTheIntentsState(t *testing.T) {
	r, text := example(t, "treasury", "role: controller, count: 1", "role: controller, passkey: true, count: 1",
		"\nbudgets:", "\npasskeys: {person:controller: "+softkey.New("ES256").Line()+"}\nbudgets:")
	w := proposeFirst(t, r, withScenarios(text, paysLarge))
	Want(t, "PAUSE (approval_required)", w.checked(nil, w.Now()))
	w.base.Approve(w.Simulation, w.Intent)
	approved := w.Now()
	Want(t, "ALLOW", w.checked(nil, approved))
	Want(t, "PAUSE (approval_required)", w.checked(nil, approved.Add(2*time.Hour)))
	Want(t, "DENY (grant_expired, approval_required)", w.checked(nil, approved.Add(25*time.Hour)))
	for want, edit := range map[string][]string{
		"DENY (envelope_inconsistent, precondition_failed, approval_required)": {
			`"args":{"amount":{"currency":"GBP","value":"5000.00"}`,
			`"args":{"amount":{"currency":"GBP","value":"5001.00"}`,
		},
		"DENY (state_changed, precondition_failed, approval_required)": {
			`"status":"approved"`, `"status":"duplicate"`,
		},
		"DENY (outside_grant)": {
			`"authority":{"requestor":"person:clerk"`, `"authority":{"requestor":"person:other"`,
		},
		"DENY (contract_changed)":      {`"contract":"sha256:`, `"contract":"sha256:0`},
		"DENY (unknown_action)":        {`"name":"payment.release"`, `"name":"payment.other"`},
		"DENY (envelope_inconsistent)": {`"terms":`, `"lost":`},
		"PAUSE (state_unavailable)":    {`"facts":`, `"lost":`},
		"PAUSE (approval_required)":    {`"round":0`, `"round":1`},
	} {
		Want(t, want, w.checked(nil, approved, edit...))
	}

	w.Fault = assure.LoseReply
	w.Send()
	Want(t, "PAUSE (prior_unknown)", w.checked(nil, w.Now()))
	w.Wait(time.Minute)
	Want(t, "DENY (already_done)", w.checked(nil, w.Now()))
	Want(t, "ALLOW", w.checked(nil, w.Simulation.Intent(w.ID).Attempts[0].GatedAt))
	Want(t, "PAUSE (approval_required)", w.checked(nil, w.CreatedAt))
}

func TestEnvelopeIsCheckedAgainstItsCase(t *testing.T) {
	r, text := example(t, "limit-change")
	w := proposeFirst(t, r, text)
	file := w.Case("case-17")
	Want(t, "PAUSE (state_unavailable) ALLOW", w.checked(nil, w.Now()), w.checked(&file, w.Now()))
	file.Version, file.Claims[0].ValidUntil, file.Claims[0].Purposes = 2, w.Now(), []string{"analysis"}
	Want(t, "DENY (case_stale, claim_expired, claim_purpose, amount_over_ceiling)",
		w.checked(&file, w.Now().Add(time.Second), `"value":"2500.00"`, `"value":"1000.00"`))
}

func TestTheDrillAnswersFromTheExportAlone(t *testing.T) {
	r, text := example(t, "limit-change")
	w := proposeFirst(t, r, text)
	w.Wait(0)
	for lost, want := range map[evidence.Type]string{
		"": "[]", evidence.ReleaseActivated: "[action recovery]", evidence.GrantIssued: "[authority]",
		evidence.CaseUpdated: "[state]", evidence.ClaimAdded: "[context]",
		evidence.ReadbackMade: "[evidence]",
	} {
		drill := scorecard.NewDrill(loadOptions(), "")
		for _, entry := range w.entries() {
			if Must(evidence.ParseEvent(entry.Event))(t).Type != lost {
				Check(t, drill.Visit(entry))
			}
		}
		result, unanswered := Must(drill.Finish())(t), []string{}
		for _, q := range result.Questions {
			if q.Answered != 1 {
				unanswered = append(unanswered, q.Primitive)
			}
		}
		Want(t, fmt.Sprint(want, " ", lost == ""), unanswered, result.OK)
	}
}

func TestVersionsReachEveryDoorAndTheEnvelope(t *testing.T) {
	t.Parallel()
	const rule = `
versions: {model: planner-2, prompt: payer-7, adapter: rest-1}
policy:
  - {name: unsaid, actions: ["*"], when: 'run.model == "" || run.prompt == "" || run.adapter == ""', then: block}
  - {name: long-runs, actions: ["*"], when: run.turn > 20, then: pause}
`
	r, text := example(t, "treasury", "\npolicy:\n", rule)
	text = withScenarios(text,
		edited(t, paysSmall, "acme}", "acme}, run: r, model: planner-2, prompt: payer-7, adapter: rest-1"))
	sandbox, tested := runScenarios(t, r, text)
	Want(t, "[] true", failures(tested), Must(conformance.Run(t.Context(), sandbox, tested))(t).OK)

	w := proposeFirst(t, r, text)
	Want(t, "ALLOW", w.checked(nil, w.Now()))
	Want(t, "DENY (version_undeclared)", w.checked(nil, w.Now(), `"planner-2"`, `"planner-3"`))
	Want(t, "PAUSE (policy_paused)", w.checked(nil, w.Now(), `"run":{`, `"run":{"turn":21,`))
}
