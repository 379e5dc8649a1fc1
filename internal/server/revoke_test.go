package server_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func delegate(t *testing.T, parent client.Agent) api.Credential {
	return Must(parent.Delegate(t.Context(), api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}}))(t)
}

func TestAgentRevocationDoesNotTakeGlobalLock(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{Database: pgtest.Database(t)})
	parent := s.Agent
	child := delegate(t, parent)
	s.Agent.Token = child.Token
	waiting := s.Propose(Pay("a", "a", 600), 0)
	other := Must(s.SQL().BeginTx(t.Context(), nil))(t) // simulates a write in progress
	defer func() { Check(t, other.Rollback()) }()
	Must(other.Exec(`SELECT pg_advisory_xact_lock_shared(1685024626, 0)`))(t)
	Must(parent.RevokeGrant(t.Context(), child.ID))(t)
	Want(t, "stopped 403 grant_revoked", Must(s.Admin.Intent(t.Context(), waiting.Intent.ID))(t).State,
		Outcome(s.Propose(Pay("b", "b", 1), 0)))
}

func TestNothingPassesTheGateAfterAnAgentHasRevokedAnAncestor(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	all.setToken(all[0].Grant(api.Terms{Depth: new(2)}).Token)
	root := all[1].Agent
	child := delegate(t, root)
	all.setToken(child.Token)
	all.setToken(delegate(t, all[0].Agent).Token)
	var racers sync.WaitGroup
	for racer := range 12 {
		racers.Go(func() {
			for n := 0; n < 100 && all[racer%3].Propose(independentPayments(fmt.Sprint(racer, "-"), 1)(n),
				0).Decision == api.Admitted; {
				n++
			}
		})
	}
	for range 12 {
		Receive(t, all[0].Target.Arrived)
	}
	revoked := Must(root.RevokeGrant(t.Context(), child.ID))(t).RevokedAt
	racers.Wait()
	for _, i := range Must(all[2].Admin.Intents(t.Context(), "", client.Page{Limit: 500}))(t).Intents {
		if len(i.Attempts) > 0 && i.Attempts[0].GatedAt.After(revoked) || i.State == api.Queued {
			t.Errorf("%s is %s with attempts %+v, after a revocation at %v", i.ID, i.State, i.Attempts, revoked)
		}
	}
}
