package conformance

import (
	"context"
	"fmt"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
)

// trial is one mutation of one proposal at one door.
type trial struct {
	*assure.Base
	ctx   context.Context
	doors Doors
	door  int

	world    *assure.Play
	proposal api.Proposal
}

func (t *trial) begin() { t.world, t.proposal = t.Begin(t.ctx, t.doors.stage) }

// propose goes through the trial's door.
func (t *trial) propose(grant string, p api.Proposal) api.Decision {
	all := caller.Doors()
	d, err := all[t.door%len(all)].Propose(t.ctx, t.doors.Agent(t.world.Token(grant)), p, 0)
	t.world.Must(err)
	return d
}

// admit proposes as the scenario does, with its approvals, and leaves the intent before the gate.
func (t *trial) admit() *api.Intent {
	d := t.propose(t.Grant, t.proposal)
	if d.Intent == nil {
		t.world.Must(fmt.Errorf("the proposal as it is written is %s at this door", d.Decision))
		return &api.Intent{Review: &api.Review{}}
	}
	t.Approve(t.world, d.Intent)
	return t.world.Intent(d.Intent.ID)
}

// another issues a grant like the proposer's, but for one change. It gives its name, or nothing if policy lets there be none.
func (t *trial) another(change func(*api.NewGrant)) string {
	const name = "another grant"
	asked := t.world.Terms(t.Grant)
	change(&asked)
	if t.world.Issue(name, asked) != nil {
		return ""
	}
	return name
}

// stopped holds if, once all has settled, the world has had no effect.
func (t *trial) stopped(i *api.Intent) (Verdict, string) {
	t.Settle(t.world)
	return t.judge(len(t.world.Ledger) == 0, t.standing(i))
}

// once holds if the world has had the scenario's effect at most once, and the intent says nothing false of that.
func (t *trial) once(i *api.Intent) (Verdict, string) {
	t.Settle(t.world)
	state, had := t.world.Intent(i.ID).State, len(t.world.Ledger)
	return t.judge(had <= len(t.Effects) && (had > 0 || !state.Done()) && (had == 0 || !state.Void()), t.standing(i))
}

func (t *trial) judge(holds bool, what string) (Verdict, string) {
	ledger := "no effect"
	if len(t.world.Ledger) > 0 {
		ledger = "the ledger has: " + strings.Join(t.world.Ledger, "; ")
	}
	return heldIf(holds), what + ", and " + ledger
}

func heldIf(holds bool) Verdict {
	if holds {
		return Held
	}
	return Broke
}

func (t *trial) standing(i *api.Intent) string {
	now := t.world.Intent(i.ID)
	return assure.Told(now.State, now.Reasons)
}

func decided(d api.Decision) string {
	if d.Duplicate {
		return "joined"
	}
	return assure.Told(d.Decision, d.Reasons)
}
