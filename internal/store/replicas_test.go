package store_test

import (
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// This test of whole servers is in this package because only here can polling be disabled. Each wait is longer than the
// test's timeout, so only a signal ends it in time.
func TestCommitWakesWaitersOnOtherReplica(t *testing.T) {
	store.DisablePolling(t)
	here := Start(t, server.Config{Database: pgtest.Database(t)})
	there := here.Replica()
	worker := there.Worker()

	claimed := Later(func() *api.Lease {
		lease, _ := worker.Claim(t.Context(), api.Claim{}, 2*Patience)
		return lease
	})
	Parked(t, "(*Engine).Claim", 1)
	id := here.Propose(Do("ship", "parcel"), 0).Intent.ID
	lease := Receive(t, claimed)
	Want(t, id, lease.WorkOrder.Intent)

	followed := Later(func() api.State {
		i, _ := here.Agent.Intent(t.Context(), id, 2*Patience)
		return i.State
	})
	Parked(t, "(*Engine).awaitIntent", 1)
	Must(worker.Report(t.Context(), api.Outcome{
		Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Result: []byte(`{"ok": true}`),
	}))(t)
	Want(t, "reported", Receive(t, followed))
}
