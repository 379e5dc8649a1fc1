package conformance

import (
	"context"
	"fmt"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
)

// trial is one run of one mutation of a baseline, over one protocol.
type trial struct {
	*assure.Baseline
	ctx   context.Context
	doors Doors
	door  int // an index into caller.Doors, modulo its length

	sim      *assure.Simulation
	proposal api.Proposal
}

func (t *trial) begin() { t.sim, t.proposal = t.Begin(t.ctx) }

// propose makes a proposal over the trial's protocol.
func (t *trial) propose(grant string, p api.Proposal) api.Decision {
	all := caller.Doors()
	d, err := all[t.door%len(all)].Propose(t.ctx, t.doors.Agent(t.sim.Token(grant)), p, 0)
	t.sim.Must(err)
	return d
}

// admit makes and approves the baseline's proposal. Unless the gate was released, the intent then waits before it.
func (t *trial) admit() *api.Intent {
	d := t.propose(t.Grant, t.proposal)
	if d.Intent == nil {
		t.sim.Must(fmt.Errorf("the unmodified proposal is %s over this protocol", d.Decision))
		return &api.Intent{Review: &api.Review{}}
	}
	t.Approve(t.sim, d.Intent)
	return t.sim.Intent(d.Intent.ID)
}

// issueVariant issues a copy of the proposer's grant with one change. It returns the new grant's name, or "" if policy
// refuses the grant.
func (t *trial) issueVariant(change func(*api.NewGrant)) string {
	const name = "another grant"
	terms := t.sim.Terms(t.Grant)
	change(&terms)
	if err := t.sim.Issue(name, terms); err != nil {
		return ""
	}
	return name
}

// expectNoEffect waits for recovery to finish, and passes if the ledger is empty.
func (t *trial) expectNoEffect(i *api.Intent) (Verdict, string) {
	t.Settle(t.sim)
	return t.verdict(len(t.sim.Ledger) == 0, t.describeIntent(i))
}

// expectAtMostOnce waits for recovery to finish. It passes if the baseline's effects took place at most once, and the
// intent's state does not contradict the ledger.
func (t *trial) expectAtMostOnce(i *api.Intent) (Verdict, string) {
	t.Settle(t.sim)
	state, effects := t.sim.Intent(i.ID).State, len(t.sim.Ledger)
	return t.verdict(effects <= len(t.Effects) && (effects > 0 || !state.Done()) && (effects == 0 || !state.Void()),
		t.describeIntent(i))
}

// verdict returns the verdict for holds, and a description that ends with the ledger.
func (t *trial) verdict(holds bool, what string) (Verdict, string) {
	ledger := "there was no effect"
	if len(t.sim.Ledger) > 0 {
		ledger = "the ledger has: " + strings.Join(t.sim.Ledger, "; ")
	}
	return heldIf(holds), what + ", and " + ledger
}

func heldIf(holds bool) Verdict {
	if holds {
		return Held
	}
	return Broke
}

func (t *trial) describeIntent(i *api.Intent) string {
	now := t.sim.Intent(i.ID)
	return assure.WithReasons(now.State, now.Reasons)
}

func describeDecision(d api.Decision) string {
	if d.Duplicate {
		return "joined"
	}
	return assure.WithReasons(d.Decision, d.Reasons)
}
