package scorecard

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// tests has the primitive that each mutation is a test of.
var tests = map[string]string{
	"swap-requestor": "identity", "move-state": "state", "advance-case": "state", "supersede-claim": "context",
	"as-written": "action", "pounds-to-pence": "action", "mismatch-adapter": "action",
	"alter-byte": "authority", "revoke-approval": "authority", "revoke-grant": "authority", "false-success": "evidence",
	"timeout-after-commit": "recovery", "late-arrival": "recovery", "remove-runtime": "recovery",
}

// Release scores a release by its contracts, by conformance, and by the drill on the export of each
// proposal that has an effect. Of the sheet it takes the remedies. Options load a release that is on record.
func (s Sheet) Release(ctx context.Context, stage *assure.Stage, tested *assure.Report, options release.Options, now time.Time) (Card, error) {
	shown, gaps := findings{}, findings{}
	owned(stage.Release(), gaps)
	mutated, err := conformance.Run(ctx, stage, tested)
	if err != nil {
		return Card{}, err
	}
	for _, table := range mutated.Tables {
		for _, row := range table.Rows {
			for _, cell := range row.Cells {
				if cell.Verdict == conformance.Held {
					shown.add(tests[row.Mutation], "%s", row.Mutation)
				} else if cell.Verdict != conformance.Moot {
					gaps.add(tests[row.Mutation], "%s breaks %s", row.Mutation, table.Action)
				}
			}
		}
	}
	for _, base := range stage.Bases(ctx, tested) {
		if err := rehearse(ctx, stage, base, options, shown, gaps); err != nil {
			return Card{}, err
		}
	}
	for _, p := range Primitives {
		if len(mutated.Uncovered) > 0 {
			gaps.add(p.Name, "no passing scenario has the effect of %s", strings.Join(mutated.Uncovered, ", "))
		} else if len(mutated.Tables) == 0 {
			gaps.add(p.Name, "the release changes nothing, so nothing was tested")
		}
	}
	for _, result := range tested.Scenarios {
		if result.Failure != nil {
			gaps.add("action", "a scenario fails: %s", result.Name)
		}
	}
	return s.card(tested.Release, shown, gaps, now), nil
}

// owned finds what the contracts leave to the runtime's memory, or to the target's word.
func owned(r *release.Release, gaps findings) {
	for _, name := range canon.Keys(r.Actions) {
		action, bound := r.Actions[name], false
		if action.Effect == contract.Read {
			continue
		}
		for _, source := range action.Sources() {
			bound = bound || len(source.Bound) > 0
		}
		if !bound && action.CaseStatuses == nil {
			gaps.add("state", "%s is bound to no state and no case", name)
		}
		if !action.Recovery.Readback {
			gaps.add("evidence", "%s has no readback", name)
		}
		if !action.Recovery.Readback && !action.Recovery.Replay {
			gaps.add("recovery", "only a person can settle doubt about %s", name)
		}
	}
}

// rehearse plays a proposal, deletes its runtime, and runs the drill on the export.
func rehearse(ctx context.Context, stage *assure.Stage, base *assure.Base, options release.Options, shown, gaps findings) error {
	p, proposal := base.Begin(ctx, stage)
	i := p.Propose(base.Grant, proposal).Intent
	if i == nil {
		return p.Err()
	}
	base.Approve(p, i)
	p.Wait(0)
	p.Must(p.Revoke(base.Grant))
	var export bytes.Buffer
	keys, drill := p.Export(&export), NewDrill(options, i.ID)
	_, err := evidence.Verifier{Keys: keys, Visit: drill.Visit}.Verify(&export)
	p.Must(err)
	result, err := drill.Finish()
	for _, q := range result.Questions {
		if q.Unanswered > 0 {
			gaps.add(q.Primitive, "the export of %s does not say: %s", base.Action.Name, q.Lacks)
		} else {
			shown.add(q.Primitive, "the drill")
		}
	}
	return cmp.Or(p.Err(), err)
}
