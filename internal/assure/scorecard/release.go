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

// primitiveOf maps each conformance mutation to the primitive that it tests.
var primitiveOf = map[string]string{
	"swap-requestor": "identity", "move-state": "state", "advance-case": "state", "supersede-claim": "context",
	"as-written": "action", "pounds-to-pence": "action", "mismatch-adapter": "action",
	"alter-byte": "authority", "revoke-approval": "authority", "revoke-grant": "authority", "false-success": "evidence",
	"timeout-after-commit": "recovery", "late-arrival": "recovery", "remove-runtime": "recovery",
}

// ScoreRelease scores a release from its contracts, the conformance tests, and a drill on the export of each baseline.
// It uses only the owners and deadlines of the sheet. The drill loads the exported release with options.
func (s Sheet) ScoreRelease(
	ctx context.Context, sandbox *assure.Sandbox, tested *assure.Report, options release.Options, now time.Time,
) (Card, error) {
	passed, gaps := findings{}, findings{}
	addContractGaps(sandbox.Release(), gaps)
	mutated, err := conformance.Run(ctx, sandbox, tested)
	if err != nil {
		return Card{}, err
	}
	for _, table := range mutated.Tables {
		for _, row := range table.Rows {
			for _, cell := range row.Cells {
				if cell.Verdict == conformance.Held {
					passed.add(primitiveOf[row.Mutation], "%s", row.Mutation)
				} else if cell.Verdict != conformance.NotApplicable {
					gaps.add(primitiveOf[row.Mutation], "%s breaks %s", row.Mutation, table.Action)
				}
			}
		}
	}
	for _, base := range sandbox.Baselines(ctx, tested) {
		if err := drillBaseline(ctx, base, options, passed, gaps); err != nil {
			return Card{}, err
		}
	}
	for _, primitive := range primitives {
		if len(mutated.Uncovered) > 0 {
			gaps.add(primitive.Name, "no passing scenario covers %s", strings.Join(mutated.Uncovered, ", "))
		} else if len(mutated.Tables) == 0 {
			gaps.add(primitive.Name, "the release has no action that changes anything, so nothing was tested")
		}
	}
	for _, result := range tested.Scenarios {
		if result.Failure != nil {
			gaps.add("action", "a scenario fails: %s", result.Name)
		}
	}
	return s.card(tested.Release, passed, gaps, now), nil
}

// addContractGaps adds a gap for each change whose contract relies on the agent's memory or on the target's response.
func addContractGaps(r *release.Release, gaps findings) {
	for _, name := range canon.Keys(r.Actions) {
		action, bound := r.Actions[name], false
		if action.Effect == contract.Read {
			continue
		}
		for _, source := range action.Sources() {
			bound = bound || len(source.Bound) > 0
		}
		if !bound && action.CaseStatuses == nil {
			gaps.add("state", "%s is not bound to any state or case", name)
		}
		if !action.Recovery.Readback {
			gaps.add("evidence", "%s has no readback", name)
		}
		if !action.Recovery.Readback && !action.Recovery.Replay {
			gaps.add("recovery", "only a person can resolve an attempt of %s that is in doubt", name)
		}
	}
}

// drillBaseline runs a baseline, revokes its grant as if the runtime had been deleted, and runs the drill on the
// export.
func drillBaseline(ctx context.Context, base *assure.Baseline, options release.Options, passed, gaps findings) error {
	sim, i := base.Admit(ctx)
	if i == nil {
		return sim.Err()
	}
	sim.Wait(0)
	sim.Must(sim.Revoke(base.Grant))
	var export bytes.Buffer
	keys, drill := sim.Export(&export), NewDrill(options, i.ID)
	_, err := evidence.Verifier{Keys: keys, Visit: drill.Visit}.Verify(&export)
	sim.Must(err)
	result, err := drill.Finish()
	for _, q := range result.Questions {
		if q.Unanswered > 0 {
			gaps.add(q.Primitive, "the export of %s cannot answer the question: %s", base.Action.Name, q.Lacks)
		} else {
			passed.add(q.Primitive, "the drill")
		}
	}
	return cmp.Or(sim.Err(), err)
}
