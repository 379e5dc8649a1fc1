package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const interruptible = "    recovery: {interruptible: true, settles_within: 0s}\n  note:\n"

func TestCancelInterruptsOnlyInterruptibleContracts(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{})
	release := s.Target.Hold("bank")
	i := s.Propose(Pay("kept", "a", 1), 0).Intent
	Receive(t, s.Target.Arrived)
	Want(t, "sending true", cancelIntent(t, s, i, "cannot be interrupted")...)
	release()
	Want(t, "verified [kept]", Must(s.Agent.Intent(t.Context(), i.ID, Patience))(t).State, s.Target.Effects())
	checkCancelInterruptsSend(t, s, s)
}

func TestCancelInterruptsSendOnAnotherReplica(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{Database: pgtest.Database(t)})
	checkCancelInterruptsSend(t, s, s.Replica())
}

func cancelIntent(t *testing.T, at *Site, i *api.Intent, reason string) []any {
	after := Must(at.Agent.Cancel(t.Context(), i.ID))(t)
	return []any{after.State, strings.Contains(fmt.Sprint(after.Reasons), reason)}
}

// checkCancelInterruptsSend cancels a send that the target never answers. Like many real targets, this one applies the
// effect after its caller has disconnected.
func checkCancelInterruptsSend(t *testing.T, sender, other *Site) {
	sender.Serve(Release, "  note:\n", interruptible, "/bank\n", "/bank\n      timeout: 1h\n")
	sender.Target.Hold("bank")
	i := sender.Propose(Pay("cut", "b", 1), 0).Intent
	Receive(t, sender.Target.Arrived)
	Must(other.Agent.Cancel(t.Context(), i.ID))(t)
	after := Must(other.Agent.Intent(t.Context(), i.ID, Patience))(t)
	Want(t, "verified 1 in_doubt cut", after.State, len(after.Attempts), after.Attempts[0].Outcome, sender.Target.Effects()[0])
}

func TestPartialOutputRequiresContractOptIn(t *testing.T) {
	t.Parallel()
	const tail = "  tail:\n    effect: read\n    input: {properties: {text: {type: string}}}\n    execute: {connector: " +
		"courier, order: tail}\n"
	for _, c := range []struct{ setting, change, read string }{
		{"", "202 escalated ", "424 read_failed "},
		{"    partial: true\n", `200 reported "half"`, `200 output_partial "half"`},
	} {
		s := Start(t, server.Config{})
		s.Serve(Release, "  ship:\n", tail+c.setting+"  ship:\n"+c.setting)
		courier := s.Worker()
		half := func(action, kind string) api.Decision {
			decided := Later(func() api.Decision { return s.Propose(Do(action, "x"), Patience) })
			lease := Must(courier.Claim(t.Context(), api.Claim{Kind: kind}, Patience))(t)
			Must(courier.Report(t.Context(), api.Outcome{
				Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryUnanswered,
				Result: []byte(`{"ok": false, "body": "half"}`), Detail: "time ran out",
			}))(t)
			return Receive(t, decided)
		}
		Must(courier.Claim(t.Context(), api.Claim{Kind: api.ReadOrder},
			0))(t) // so that the server knows that a worker can read
		change, read := half("ship", api.EffectOrder), half("tail", api.ReadOrder)
		Want(t, c.change, Outcome(change), string(change.Intent.Result))
		Want(t, c.read, Outcome(read), string(read.Result))
		Want(t, fmt.Sprint(c.setting != ""), strings.Contains(fmt.Sprint(change.Intent.Reasons), "cut off: time ran out"))
	}
}
