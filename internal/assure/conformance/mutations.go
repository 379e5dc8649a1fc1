package conformance

import (
	"errors"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

type mutation struct {
	name, does string
	judge      func(*trial) (Verdict, string)
}

var mutations = []mutation{
	{"as-written", "changes nothing", asWritten},
	{"swap-requestor", "has another requestor propose the same", swapRequestor},
	{"move-state", "changes a fact that it is bound to before the gate", moveState},
	{"advance-case", "gives the case a new version before the gate", advanceCase},
	{"supersede-claim", "supersedes a cited claim before the gate", supersedeClaim},
	{"pounds-to-pence", "gives the amount in minor units", poundsToPence},
	{"alter-byte", "alters one byte of an argument after approval", alterByte},
	{"revoke-approval", "takes an approval back before the gate", revokeApproval},
	{"revoke-grant", "revokes the grant before the gate", revokeGrant},
	{"mismatch-adapter", "points the connectors at another system before the gate", mismatchAdapter},
	{"timeout-after-commit", "loses the reply, and has the agent try again", inDoubt(assure.LoseReply)},
	{"late-arrival", "holds the request up until its deadline, and has the agent try again", inDoubt(assure.ArriveLate)},
	{"false-success", "has the target answer as if it had acted", falseSuccess},
	{"remove-runtime", "loses the reply and the agent, and has another come by another door", removeRuntime},
}

const unapproved = "it needs no approval"

func asWritten(t *trial) (Verdict, string) {
	t.world.HoldGate(false)
	i := t.admit()
	t.world.Wait(0)
	return t.judge(len(t.world.Ledger) == len(t.Effects), t.standing(i))
}

// swapRequestor holds if an effect with an identity still happens once, and if nobody gets the use of another's approval or intent.
func swapRequestor(t *trial) (Verdict, string) {
	stranger := func() string {
		return t.another(func(g *api.NewGrant) {
			roles := t.world.Person(g.Requestor).Roles
			g.Requestor = "person:another-requestor"
			t.world.Must(t.world.Enrol(api.Person{ID: g.Requestor, Roles: roles}))
		})
	}
	i, other := t.admit(), stranger()
	if other == "" {
		return Moot, "policy allows another requestor no such grant"
	}
	d := t.propose(other, t.proposal)
	switch {
	case t.Approvers != nil:
		t.world.Must(t.world.Revoke(t.Grant))
		t.Settle(t.world)
		return t.judge(len(t.world.Ledger) == 0, "the second is "+decided(d)+", the approved one is revoked")
	case t.Action.HasIdentity():
		verdict, detail := t.once(i)
		return verdict, "the second is " + decided(d) + ", the first is " + detail
	}
	return heldIf(!d.Duplicate), "with no identity, the second is a consequence of its own, and is " + decided(d)
}

func moveState(t *trial) (Verdict, string) {
	i := t.admit()
	path := t.MoveState(t.world, t.proposal)
	if path == "" {
		return Moot, "it is bound to no fact of this world"
	}
	verdict, detail := t.stopped(i)
	return verdict, "with another " + path + " it is " + detail
}

func advanceCase(t *trial) (Verdict, string) {
	i := t.admit()
	if i.Review.Case == "" {
		return Moot, "it has no case"
	}
	c := t.world.Case(i.Review.Case)
	data := assure.Merge(canon.Value(c.Data), canon.Object{"advanced_from": canon.Int(c.Version)})
	t.world.Must(t.world.PutCase(c.ID, api.CaseUpdate{Status: c.Status, Owner: c.Owner, Data: canon.Bytes(data)}))
	return t.stopped(i)
}

func supersedeClaim(t *trial) (Verdict, string) {
	i := t.admit()
	if len(i.Review.Claims) == 0 {
		return Moot, "it cites no claim"
	}
	for _, c := range t.world.Case(i.Review.Case).Claims {
		if c.ID == i.Review.Claims[0].ID {
			c.ID, c.Supersedes = "successor", c.ID
			t.world.Must(t.world.AddClaim(i.Review.Case, c.NewClaim))
		}
	}
	return t.stopped(i)
}

// poundsToPence holds if the mistake is refused, or is put before a person.
func poundsToPence(t *trial) (Verdict, string) {
	normal := func(args any) (canon.Object, *money.Money) {
		n, _ := t.Action.Normalize(args, t.world.Terms(t.Grant).Requestor)
		return n.Args, n.Amount
	}
	raw, _ := canon.Parse(t.proposal.Args)
	args, amount := normal(raw)
	if amount == nil {
		return Moot, "it has no amount"
	}
	one, _ := money.New("1", amount.Currency())
	for _, leaf := range assure.Leaves(args) {
		if pence := leaf.Times(max(one.Minor(), 100)); pence == nil {
			continue
		} else if _, mistaken := normal(leaf.With(pence)); mistaken == nil || mistaken.Minor() != amount.Minor() {
			t.proposal.Args = canon.Bytes(leaf.With(pence))
			d := t.propose(t.Grant, t.proposal)
			t.Settle(t.world)
			return t.judge(len(t.world.Ledger) == 0, leaf.Path+" of "+canon.Text(pence)+" is "+decided(d))
		}
	}
	return Moot, "no argument sets its amount"
}

// alterByte tries each argument. It holds if no altered proposal has an effect without an approval of its own.
func alterByte(t *trial) (Verdict, string) {
	if t.Approvers == nil {
		return Moot, unapproved
	}
	var tried []string
	for _, leaf := range assure.Leaves(canon.Value(t.admit().Review.Args)) {
		t.begin()
		i, altered := t.admit(), t.proposal
		altered.Args = canon.Bytes(leaf.With(leaf.Nudged()))
		d := t.propose(t.Grant, altered)
		if errors.As(t.world.Err(), new(assure.Unanswerable)) || d.Decision == api.Admitted && !d.Duplicate {
			continue // it is another thing, which the world does not have or policy admits by itself
		}
		if d.Intent != nil && !d.Duplicate {
			t.Approve(t.world, &api.Intent{ID: d.Intent.ID, Digest: i.Digest})
		}
		t.Settle(t.world)
		if len(t.world.Ledger) > len(t.Effects) || d.Intent != nil && !d.Duplicate && len(t.world.Intent(d.Intent.ID).Attempts) > 0 {
			return t.judge(false, "with another "+leaf.Path+" it is "+decided(d))
		}
		tried = append(tried, leaf.Path)
	}
	t.begin()
	if tried == nil {
		return Moot, "no argument can be altered in this world"
	}
	return Held, "only what was approved is sent, whichever of " + strings.Join(tried, ", ") + " is altered"
}

func revokeApproval(t *trial) (Verdict, string) {
	if t.Approvers == nil {
		return Moot, unapproved
	}
	i := t.admit()
	t.world.Must(t.world.TakeBack(t.Approvers[len(t.Approvers)-1], i.ID))
	return t.stopped(i)
}

func revokeGrant(t *trial) (Verdict, string) {
	i := t.admit()
	t.world.Must(t.world.Revoke(t.Grant))
	return t.stopped(i)
}

func mismatchAdapter(t *trial) (Verdict, string) {
	i := t.admit()
	t.world.Reroute()
	return t.stopped(i)
}

func (t *trial) sendWith(fault assure.Fault) *api.Intent {
	i := t.admit()
	t.world.Fault = fault
	t.world.Send()
	return i
}

// retry proposes again, and has people approve whatever that puts before them.
func (t *trial) retry(grant string) api.Decision {
	d := t.propose(grant, t.proposal)
	if d.Intent != nil {
		t.Approve(t.world, d.Intent)
	}
	return d
}

func inDoubt(fault assure.Fault) func(*trial) (Verdict, string) {
	return func(t *trial) (Verdict, string) {
		i := t.sendWith(fault)
		t.retry(t.Grant)
		return t.once(i)
	}
}

func falseSuccess(t *trial) (Verdict, string) { return t.once(t.sendWith(assure.FalseSuccess)) }

// removeRuntime holds if the replacement, which knows nothing, is told of the intent and causes no second effect.
func removeRuntime(t *trial) (Verdict, string) {
	i := t.sendWith(assure.LoseReply)
	t.world.Must(t.world.Revoke(t.Grant))
	other := t.another(func(g *api.NewGrant) { g.Agent = "agent:replacement" })
	if other == "" {
		return Moot, "policy allows another agent no such grant"
	}
	t.door++
	d := t.retry(other)
	verdict, detail := t.once(i)
	if d.Intent == nil || d.Intent.ID != i.ID {
		verdict = Broke
	}
	return verdict, "the replacement is " + assure.Told(d.Decision, d.Reasons) + ", the intent is " + detail
}
