package store

import (
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

func TestSequenceFacts(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, r testStore) {
		call := func(id string, state api.State) kernel.Intent {
			i := newIntent(id, state)
			i.Terms.Recovery.Stateful, i.Terms.Recovery.InOrder = true, true
			return i
		}
		facts := func(i kernel.Intent, reviewed bool) (ahead []string, sentFirst string) {
			sequence := i.Sequence()
			sequence.Reviewed = reviewed
			f := r.facts(kernel.FactQuery{Intent: i.ID, Consequence: i.Normal.Consequence, Sequence: sequence})
			for _, rival := range f.Rivals {
				ahead = append(ahead, rival.ID)
			}
			return ahead, f.OvertakenBy
		}
		waiting, last, elsewhere := call("waiting", api.AwaitingApproval), call("last", api.Queued), call("elsewhere", api.Sending)
		last.ReadyAt, elsewhere.Terms.Connector = farFuture, "other"
		r.putIntents(waiting, call("failed", api.Failed), elsewhere, call("queued", api.Queued), call("sending", api.Sending), last)

		_, sentFirst := facts(waiting, true)
		equal(t, "sent first", sentFirst, "sending")
		ahead, sentFirst := facts(last, true)
		checkString(t, "ahead of a reviewed one", ahead, "[sending queued]")
		equal(t, "sent before the last", sentFirst, "")
		ahead, _ = facts(last, false)
		checkString(t, "ahead of an allowed one", ahead, "[queued]")

		r.putIntents(call("sending", api.Reported))
		ready := read(r, func(tx *ReadTx) ([]QueueEntry, error) { return tx.QueueEntries(Ready, "bank", 9) })
		equal(t, "the last is woken", ready[0].ID == "last" && ready[0].At.Before(farFuture), true)
	})
}
