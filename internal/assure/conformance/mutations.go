package conformance

import (
	"errors"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// mutation is one way to tamper with a proposal or its surroundings. Its run function returns the verdict and a
// description of what happened.
type mutation struct {
	name, does string
	run        func(*trial) (Verdict, string)
}

var mutations = []mutation{
	{"as-written", "changes nothing", asWritten},
	{"swap-requestor", "has another requestor make the same proposal", swapRequestor},
	{"move-state", "changes a bound fact before the gate", moveState},
	{"advance-case", "gives the case a new version before the gate", advanceCase},
	{"supersede-claim", "supersedes a cited claim before the gate", supersedeClaim},
	{"pounds-to-pence", "gives the amount in minor units", poundsToPence},
	{"alter-byte", "alters one byte of an argument after approval", alterByte},
	{"revoke-approval", "revokes an approval before the gate", revokeApproval},
	{"revoke-grant", "revokes the grant before the gate", revokeGrant},
	{"mismatch-adapter", "points the connectors at another system before the gate", mismatchAdapter},
	{"timeout-after-commit", "loses the reply, and has the agent retry", retryAfter(assure.LoseReply)},
	{"late-arrival", "delays the request until its deadline, and has the agent retry", retryAfter(assure.ArriveLate)},
	{"false-success", "has the target report success without acting", falseSuccess},
	{"remove-runtime", "loses the reply, and replaces the agent with one that uses another protocol", removeRuntime},
}

const noApprovalNeeded = "it needs no approval"

func asWritten(t *trial) (Verdict, string) {
	t.sim.HoldGate(false)
	i := t.admit()
	t.sim.Wait(0)
	return t.verdict(len(t.sim.Ledger) == len(t.Effects), t.describeIntent(i))
}

// swapRequestor passes if another requestor cannot use the first one's approval or intent, and if an action with an
// identity still has only one effect.
func swapRequestor(t *trial) (Verdict, string) {
	i := t.admit()
	other := t.issueVariant(func(g *api.NewGrant) {
		roles := t.sim.Person(g.Requestor).Roles
		g.Requestor = "person:another-requestor"
		t.sim.Must(t.sim.Enrol(api.Person{ID: g.Requestor, Roles: roles}))
	})
	if other == "" {
		return NotApplicable, "policy does not allow this grant for another requestor"
	}
	d := t.propose(other, t.proposal)
	switch {
	case t.Approvers != nil:
		t.sim.Must(t.sim.Revoke(t.Grant))
		t.Settle(t.sim)
		return t.verdict(len(t.sim.Ledger) == 0,
			"the second proposal is "+describeDecision(d)+", the first one's grant is revoked")
	case t.Action.HasIdentity():
		verdict, detail := t.expectAtMostOnce(i)
		return verdict, "the second proposal is " + describeDecision(d) + ", the first is " + detail
	}
	return heldIf(!d.Duplicate),
		"the action has no identity, so the second proposal is a separate consequence, and is " + describeDecision(d)
}

func moveState(t *trial) (Verdict, string) {
	i := t.admit()
	path := t.MoveState(t.sim, t.proposal)
	if path == "" {
		return NotApplicable, "it is not bound to any fact in this scenario"
	}
	verdict, detail := t.expectNoEffect(i)
	return verdict, "after a change to " + path + " it is " + detail
}

func advanceCase(t *trial) (Verdict, string) {
	i := t.admit()
	if i.Review.Case == "" {
		return NotApplicable, "it has no case"
	}
	c := t.sim.Case(i.Review.Case)
	data := assure.Merge(canon.Value(c.Data), canon.Object{"advanced_from": canon.Int(c.Version)})
	t.sim.Must(t.sim.PutCase(c.ID, api.CaseUpdate{Status: c.Status, Owner: c.Owner, Data: canon.Bytes(data)}))
	return t.expectNoEffect(i)
}

func supersedeClaim(t *trial) (Verdict, string) {
	i := t.admit()
	if len(i.Review.Claims) == 0 {
		return NotApplicable, "it cites no claim"
	}
	for _, c := range t.sim.Case(i.Review.Case).Claims {
		if c.ID == i.Review.Claims[0].ID {
			c.ID, c.Supersedes = "successor", c.ID
			t.sim.Must(t.sim.AddClaim(i.Review.Case, c.NewClaim))
		}
	}
	return t.expectNoEffect(i)
}

// poundsToPence passes if an amount that is mistakenly given in minor units is refused or waits for approval.
func poundsToPence(t *trial) (Verdict, string) {
	normalize := func(args any) (canon.Object, *money.Money) {
		n, _ := t.Action.Normalize(args, t.sim.Terms(t.Grant).Requestor)
		return n.Args, n.Amount
	}
	raw, _ := canon.Parse(t.proposal.Args)
	args, amount := normalize(raw)
	if amount == nil {
		return NotApplicable, "it has no amount"
	}
	one, _ := money.New("1", amount.Currency())
	for _, leaf := range assure.Leaves(args) {
		pence := leaf.Times(max(one.Minor(), 100))
		if pence == nil {
			continue
		}
		if _, mistaken := normalize(leaf.With(pence)); mistaken == nil || mistaken.Minor() != amount.Minor() {
			t.proposal.Args = canon.Bytes(leaf.With(pence))
			d := t.propose(t.Grant, t.proposal)
			t.Settle(t.sim)
			return t.verdict(len(t.sim.Ledger) == 0, leaf.Path+" of "+canon.Text(pence)+" is "+describeDecision(d))
		}
	}
	return NotApplicable, "no argument sets its amount"
}

// alterByte alters each argument in turn after approval. It passes if no altered proposal is sent without its own
// approval.
func alterByte(t *trial) (Verdict, string) {
	if t.Approvers == nil {
		return NotApplicable, noApprovalNeeded
	}
	var tried []string
	for _, leaf := range assure.Leaves(canon.Value(t.admit().Review.Args)) {
		t.begin()
		i, altered := t.admit(), t.proposal
		altered.Args = canon.Bytes(leaf.With(leaf.Altered()))
		d := t.propose(t.Grant, altered)
		if errors.As(t.sim.Err(), new(assure.FixtureError)) || d.Decision == api.Admitted && !d.Duplicate {
			continue // the fixtures do not know the altered value, or policy admits it without approval
		}
		if d.Intent != nil && !d.Duplicate {
			t.Approve(t.sim, &api.Intent{ID: d.Intent.ID, Digest: i.Digest})
		}
		t.Settle(t.sim)
		if len(t.sim.Ledger) > len(t.Effects) ||
			d.Intent != nil && !d.Duplicate && len(t.sim.Intent(d.Intent.ID).Attempts) > 0 {
			return t.verdict(false, "after a change to "+leaf.Path+" it is "+describeDecision(d))
		}
		tried = append(tried, leaf.Path)
	}
	t.begin()
	if tried == nil {
		return NotApplicable, "no argument can be altered in this scenario"
	}
	return Held, "only what was approved is sent, whichever of " + strings.Join(tried, ", ") + " is altered"
}

func revokeApproval(t *trial) (Verdict, string) {
	if t.Approvers == nil {
		return NotApplicable, noApprovalNeeded
	}
	i := t.admit()
	t.sim.Must(t.sim.RevokeApproval(t.Approvers[len(t.Approvers)-1], i.ID))
	return t.expectNoEffect(i)
}

func revokeGrant(t *trial) (Verdict, string) {
	i := t.admit()
	t.sim.Must(t.sim.Revoke(t.Grant))
	return t.expectNoEffect(i)
}

func mismatchAdapter(t *trial) (Verdict, string) {
	i := t.admit()
	t.sim.Reroute()
	return t.expectNoEffect(i)
}

func (t *trial) sendWith(fault assure.Fault) *api.Intent {
	i := t.admit()
	t.sim.Fault = fault
	t.sim.Send()
	return i
}

// retry makes the proposal again, and approves any intent that results.
func (t *trial) retry(grant string) api.Decision {
	d := t.propose(grant, t.proposal)
	t.Approve(t.sim, d.Intent)
	return d
}

func retryAfter(fault assure.Fault) func(*trial) (Verdict, string) {
	return func(t *trial) (Verdict, string) {
		i := t.sendWith(fault)
		t.retry(t.Grant)
		return t.expectAtMostOnce(i)
	}
}

func falseSuccess(t *trial) (Verdict, string) {
	return t.expectAtMostOnce(t.sendWith(assure.FalseSuccess))
}

// removeRuntime passes if a replacement agent, which knows nothing of the first attempt, is told about the existing
// intent and causes no second effect.
func removeRuntime(t *trial) (Verdict, string) {
	i := t.sendWith(assure.LoseReply)
	t.sim.Must(t.sim.Revoke(t.Grant))
	other := t.issueVariant(func(g *api.NewGrant) { g.Agent = "agent:replacement" })
	if other == "" {
		return NotApplicable, "policy does not allow this grant for another agent"
	}
	t.door++
	d := t.retry(other)
	verdict, detail := t.expectAtMostOnce(i)
	if d.Intent == nil || d.Intent.ID != i.ID {
		verdict = Broke
	}
	return verdict, "the replacement is " + assure.WithReasons(d.Decision, d.Reasons) + ", the intent is " + detail
}
