package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func proposeMany(s *Site, action string, count int) (ids []string) {
	for n := range count {
		ids = append(ids, s.Propose(Do(action, n), 0).Intent.ID)
	}
	return ids
}

func awaitReported(t *testing.T, s *Site, ids []string) {
	for _, id := range ids {
		Want(t, "reported", Must(s.Agent.Intent(t.Context(), id, Patience))(t).State)
	}
}

func TestSlowTargetDoesNotStarveOtherConnectors(t *testing.T) {
	s := Start(t, server.Config{})
	release := s.Target.Hold("narrow")
	ids := proposeMany(s, "narrow", 9)
	Receive(t, s.Target.Arrived)
	Receive(t, s.Target.Arrived)
	// The second payment queues behind the first, so the scheduler has to start it.
	open := s.Target.Hold("bank")
	s.Propose(Pay("first", "a", 1), 0)
	second := s.Propose(Pay("second", "a", 1), 0).Intent
	open()
	Want(t, "queued verified [first second]", second.State, Must(s.Agent.Intent(t.Context(), second.ID, Patience))(t).State, s.Target.Effects())
	release()
	awaitReported(t, s, ids)
	Want(t, "2 11", s.Target.Peak("narrow"), len(s.Target.Effects()))
}

// A slow machine only delays the calls, so it cannot make this test fail.
func TestConnectorRateLimitIsEnforced(t *testing.T) {
	t.Parallel()
	const perSecond, count = 10, 25
	s, began := Start(t, server.Config{}), time.Now()
	ids := Later(func() []string { return proposeMany(s, "paced", count) })
	for n := 1; n <= count; n++ {
		Receive(t, s.Target.Arrived)
		if allowed := perSecond * (1 + time.Since(began).Seconds()); float64(n) > allowed { // the burst is one second's calls
			t.Fatalf("%d calls when %.1f were allowed", n, allowed)
		}
	}
	awaitReported(t, s, Receive(t, ids))
}

func TestRestartResumesQueuedIntents(t *testing.T) {
	s := Start(t, server.Config{})
	release := s.Target.Hold("narrow")
	ids := proposeMany(s, "narrow", 5)
	Must(s.Admin.Halt(t.Context(), api.HaltRequest{Connector: "narrow"}))(t)
	release()
	Check(t, s.Stop(t.Context()))
	Want(t, "[0 1]", s.Target.Effects())
	s = s.Replica()
	Must(s.Admin.Resume(t.Context(), api.HaltRequest{Connector: "narrow"}))(t)
	awaitReported(t, s, ids)
	Want(t, "[0 1 2 3 4]", s.Target.Effects())
}

func TestFullQueueRejectsNewProposals(t *testing.T) {
	s := Start(t, server.Config{})
	s.Serve(Release, "concurrency: 2", "concurrency: 2\n    queue: 3")
	release := s.Target.Hold("narrow")
	ids := proposeMany(s, "narrow", 5)
	Want(t, "503", Status(s.Agent.Propose(t.Context(), Do("narrow", "more"), client.Options{})))
	Want(t, "true", s.Propose(Do("narrow", 4), 0).Duplicate)
	Want(t, "200 verified", Outcome(s.Propose(Pay("elsewhere", "a", 1), Patience)))
	release()
	awaitReported(t, s, ids)
	Want(t, "200 reported 7", Outcome(s.Propose(Do("narrow", "more"), Patience)), len(s.Target.Effects()))
}

func TestTooManyWaitingReadsRejectNewProposals(t *testing.T) {
	s := Start(t, server.Config{})
	s.Serve(Release, `{connector: bank, post: /echo, json: "${{ args.account }}",`, "{connector: narrow, get: /effects/none,", "/narrow\n", "/narrow\n      timeout: 5m\n")
	release := s.Target.Hold(Readbacks)
	const asked = engine.MaxWaitingReads + 2 + 1 // two hold the connector's read slots
	statuses := make(chan int, asked)
	for n := range asked {
		go func() { statuses <- Status(s.Agent.Propose(t.Context(), Pay(fmt.Sprint(n), "a", 1), client.Options{})) }()
	}
	Want(t, "503", Receive(t, statuses))
	Want(t, "200 reported", Outcome(s.Propose(Do("note", "elsewhere"), Patience)))
	release()
	decided := 0
	for range asked - 1 {
		if Receive(t, statuses) != 503 {
			decided++
		}
	}
	Want(t, "true [elsewhere]", decided >= engine.MaxWaitingReads, s.Target.Effects())
}

func TestStalledDatabaseShedsAgentLoadButServesOperators(t *testing.T) {
	s := Start(t, server.Config{Database: pgtest.Start(t).Database(t)})
	stall := Must(s.SQL().Begin())(t)
	Must(stall.Exec(`LOCK TABLE stories IN SHARE MODE`))(t)
	ctx, disconnect := context.WithCancel(t.Context())
	answers, asked := make(chan error, door.MaxRequests), 0
	for ; len(answers) == 0 && asked < door.MaxRequests; asked++ {
		p := Do("note", asked)
		go func() { _, err := s.Agent.Propose(ctx, p, client.Options{}); answers <- err }()
		if asked > engine.MaxDBWaiters {
			time.Sleep(5 * time.Millisecond) // for the others to arrive
		}
	}
	first := Receive(t, answers)
	Want(t, "true 503 true", asked > engine.MaxDBWaiters, Status(0, first), strings.Contains(first.Error(), "waiting for the database"))
	Must(s.Admin.Intents(t.Context(), "", client.Page{}))(t)
	Want(t, "[]", s.Target.Effects())
	disconnect()
	Check(t, stall.Rollback())
	for Status(s.Agent.Propose(t.Context(), Do("note", "after"), client.Options{Wait: Patience})) == 503 {
		time.Sleep(5 * time.Millisecond) // until the server has seen the disconnects
	}
	Want(t, "true", slices.Contains(s.Target.Effects(), "after"))
}

func TestOutcomeIsRecordedDuringSlowReadback(t *testing.T) {
	s := Start(t, server.Config{})
	release := s.Target.Hold(Readbacks)
	i := *s.Propose(Pay("slow", "a", 1), 0).Intent
	for over := time.Now().Add(Patience); i.State == api.Sending && time.Now().Before(over); {
		i = Must(s.Agent.Intent(t.Context(), i.ID, 10*time.Millisecond))(t)
	}
	release()
	Want(t, "verifying verified [slow]", i.State, Must(s.Agent.Intent(t.Context(), i.ID, Patience))(t).State, s.Target.Effects())
}
