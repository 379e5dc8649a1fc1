package server_test

import (
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestReplicasPayOnceAndHaltBehindPgBouncer(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.PgBouncer(t, pgtest.Database(t)))
	decisions := all.proposeConcurrently(15, func(n int) api.Proposal { return independentPayments("", 1)(n / 3) })
	Want(t, "map[200 verified:15]", countOutcomes(decisions))
	Must(all[0].Admin.Halt(t.Context(), api.HaltRequest{}))(t)
	all.proposeConcurrently(3, independentPayments("halted", 1))
	Want(t, "[0 1 2 3 4]", all[0].Target.Effects())
}
