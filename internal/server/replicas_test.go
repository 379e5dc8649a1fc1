package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

type replicas []*Site

func startReplicas(t *testing.T, database string) replicas {
	first := Start(t, server.Config{Database: database})
	return replicas{first, first.Replica(), first.Replica()}
}

func (all replicas) setToken(token string) {
	for _, s := range all {
		s.Agent.Token = token
	}
}

// proposeConcurrently makes count proposals concurrently, spread over the replicas.
func (all replicas) proposeConcurrently(count int, proposal func(n int) api.Proposal) []api.Decision {
	decisions := make([]api.Decision, count)
	var racers sync.WaitGroup
	for n := range decisions {
		racers.Go(func() { decisions[n] = all[n%len(all)].Propose(proposal(n), Patience) })
	}
	racers.Wait()
	return decisions
}

func countOutcomes(decisions []api.Decision) map[string]int {
	counts := map[string]int{}
	for _, d := range decisions {
		counts[Outcome(d)]++
	}
	return counts
}

// independentPayments generates payments that share only their budget.
func independentPayments(prefix string, pounds int) func(int) api.Proposal {
	return func(n int) api.Proposal { return Pay(fmt.Sprint(prefix, n), fmt.Sprint(prefix, n), pounds) }
}

func TestReplicasDeduplicateProposals(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	decisions := all.proposeConcurrently(45, func(n int) api.Proposal { return independentPayments("", 1)(n / 9) })
	intents, firsts := map[string]bool{}, 0
	for _, d := range decisions {
		if d.Intent != nil {
			intents[d.Intent.ID] = true
		}
		if !d.Duplicate {
			firsts++
		}
	}
	Want(t, "map[200 verified:45] 5 5 [0 1 2 3 4]", countOutcomes(decisions), len(intents), firsts, all[0].Target.Effects())
}

func TestReplicasShareBudget(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	Want(t, "map[200 verified:6 403 budget_exhausted:24]",
		countOutcomes(all.proposeConcurrently(30, independentPayments("", 300))))
	Want(t, "6", len(all[0].Target.Effects()))
}

func TestReplicasShareGrantUses(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	all.setToken(all[1].Grant(api.Terms{Uses: new(int64(7))}).Token)
	Want(t, "map[200 reported:7 403 grant_used_up:23]",
		countOutcomes(all.proposeConcurrently(30, func(n int) api.Proposal { return Do("note", n) })))
	Want(t, "7", len(all[0].Target.Effects()))
}

func TestKeyedAndPlainProposalsNeverDeadlock(t *testing.T) {
	t.Parallel()
	s := Start(t, server.Config{Database: pgtest.Database(t)})
	s.Agent.Token = s.Grant(api.Terms{Uses: new(int64(99))}).Token
	var racers sync.WaitGroup
	for n := range 24 {
		racers.Go(func() {
			key := strings.Repeat(fmt.Sprint(n), n%2)
			Want(t, "0", Status(s.Agent.Propose(t.Context(), Pay(fmt.Sprint(n), "shared", 1),
				client.Options{IdempotencyKey: key})))
		})
	}
	racers.Wait()
	Check(t, s.Stop(t.Context())) // PostgreSQL publishes a session's statistics when it ends
	var deadlocks int
	Check(t, s.SQL().QueryRow(`SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()`).Scan(&deadlocks))
	Want(t, "0", deadlocks)
}

func TestReplicasShareFence(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	Want(t, "map[200 verified:12]",
		countOutcomes(all.proposeConcurrently(12, func(n int) api.Proposal { return Pay(fmt.Sprint(n), "shared", 1) })))
	Want(t, "12 1", len(all[0].Target.Effects()), all[0].Target.Peak("shared"))
}

func TestNothingPassesTheGateAfterARevocationOrHalt(t *testing.T) {
	t.Parallel()
	for want, stop := range map[string]func(*testing.T, client.Operator, string) time.Time{
		"map[403 grant_revoked:6]": func(t *testing.T, o client.Operator, grant string) time.Time {
			return Must(o.RevokeGrant(t.Context(), grant))(t).RevokedAt
		},
		"map[409 halted:6]": func(t *testing.T, o client.Operator, _ string) time.Time {
			return Must(o.Halt(t.Context(), api.HaltRequest{}))(t).Halts[0].At
		},
	} {
		all := startReplicas(t, pgtest.Database(t))
		grant := all[0].Grant(api.Terms{})
		all.setToken(grant.Token)
		var racers sync.WaitGroup
		for racer := range 12 {
			racers.Go(func() {
				for n := 0; n < 100 && all[racer%3].Propose(independentPayments(fmt.Sprint(racer, "-"), 1)(n),
					0).Decision == api.Admitted; {
					n++
				}
			})
		}
		for range 12 { // wait until payments are flowing
			Receive(t, all[0].Target.Arrived)
		}
		stopped := stop(t, all[1].Admin, grant.ID)
		Want(t, want, countOutcomes(all.proposeConcurrently(6, independentPayments("late", 1))))
		racers.Wait()
		for _, i := range Must(all[2].Admin.Intents(t.Context(), "", client.Page{Limit: 500}))(t).Intents {
			if len(i.Attempts) > 0 && i.Attempts[0].GatedAt.After(stopped) {
				t.Errorf("%s passed the gate at %v, after %v", i.ID, i.Attempts[0].GatedAt, stopped)
			}
		}
	}
}

func TestReloadAppliesToAllReplicasImmediately(t *testing.T) {
	t.Parallel()
	all := startReplicas(t, pgtest.Database(t))
	// Reload before each check, because an earlier check would already have synced the replica.
	for n, check := range []func(s *Site, action string){
		func(s *Site, _ string) {
			Want(t, "202 awaiting_approval", Outcome(s.Propose(Pay("a", "a", 1), Patience)))
		},
		func(s *Site, action string) { Want(t, action, Must(s.Agent.Actions(t.Context()))(t).Actions[0].Name) },
		func(s *Site, action string) { s.Grant(api.Terms{Actions: []string{action}}) },
		func(s *Site, action string) { Must(s.Agent.ReadState(t.Context(), api.StateQuery{Action: action}))(t) },
	} {
		action := fmt.Sprint("added", n)
		all[0].Rewrite(strings.NewReplacer("  look:", "  "+action+":", `args.amount > money("500 GBP")`,
			`args.amount > money("0 GBP")`).Replace(Release))
		Must(all[0].Reload(t.Context()))(t)
		check(all[1+n%2], action)
	}
	Want(t, "[]", all[0].Target.Effects())
}

func TestReplicasSurviveDatabaseRestart(t *testing.T) {
	t.Parallel()
	cluster := pgtest.Start(t)
	all := startReplicas(t, cluster.Database(t))
	Want(t, "map[200 verified:9]", countOutcomes(all.proposeConcurrently(9, independentPayments("before", 1))))
	release := all[0].Target.Hold("bank")
	held := all[0].Propose(Pay("held", "held", 1), 0)
	for Receive(t, all[0].Target.Arrived) != "held" {
	}
	Check(t, cluster.Crash())
	for _, s := range all {
		Want(t, "503", Status(s.Agent.Propose(t.Context(), Pay("meanwhile", "meanwhile", 1), client.Options{})))
	}
	Check(t, cluster.Restart())
	release()
	Want(t, "verified", Must(all[1].Agent.Intent(t.Context(), held.Intent.ID, Patience))(t).State)
	Want(t, "map[200 verified:9] 19", countOutcomes(all.proposeConcurrently(9, independentPayments("after", 1))),
		len(all[0].Target.Effects()))
}

func TestReplicaRequiresSharedSigningKey(t *testing.T) {
	t.Parallel()
	config := Start(t, server.Config{Database: pgtest.Database(t)}).Config
	config.Data, config.SigningKey = t.TempDir(), ""
	_, err := server.Start(t.Context(), config)
	Want(t, "true", strings.Contains(fmt.Sprint(err), "copy that file from another replica"))
}
