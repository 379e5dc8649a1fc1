package server_test

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestTargetRateLimitIsSharedBetweenReplicas(t *testing.T) {
	here := Start(t, server.Config{Database: pgtest.Database(t)})
	there := here.Replica()
	here.Propose(Do("ship", "first"), 0)
	worker := here.Worker()
	lease := Must(worker.Claim(t.Context(), api.Claim{}, Patience))(t)
	Must(worker.Report(t.Context(), api.Outcome{
		Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryNotSent,
		RetryAfter: api.Duration(10 * time.Minute),
	}))(t)

	id := here.Propose(Do("ship", "second"), 0).Intent.ID
	Want(t, "true", Must(there.Worker().Claim(t.Context(), api.Claim{}, time.Millisecond))(t) == nil)
	held := Must(here.Agent.Intent(t.Context(), id, 0))(t)
	Want(t, "queued 0 target_busy", held.State, len(held.Attempts), held.Reasons[0].Code)
}
