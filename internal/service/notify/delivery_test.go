package notify_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/notify"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestAFailureIsTriedAgainUnderTheSameID(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, database string) {
		r, elsewhere := listen(t), listen(t)
		s := start(t, database, "pager: {"+r.webhook(t)+"}")
		large(t, s, "INV-1")
		first := r.next(t).answer(307, r.url, "Location", elsewhere.url)
		second := r.next(t).answer(429, "", "Retry-After", "900")
		status := until(t, s, "pager", func(s notify.Status) bool { return s.LastError == "HTTP 429" })
		state := outlet(t, s, "pager")
		Want(t, "1 true true 15m0s", status.Waiting, status.Failing, status.Oldest > 0, state.FreeAt.Sub(state.FailedAt))
		has(t, scrape(t, s), `doorsill_notifications_total{destination="pager",outcome="failed"} 2`, `doorsill_waiting_notifications{destination="pager"} 1`)
		has(t, logOf(t, s), `attempt=1 error="HTTP 307"`)

		hurry(t, s, `UPDATE outbox SET due_at = 1`, `DELETE FROM outlets`)
		for _, again := range []*request{second, r.take(t)} {
			Want(t, first.ID+" "+string(first.body), again.ID, string(again.body))
		}
		Want(t, "false 0 false", until(t, s, "pager", empty).Failing, len(elsewhere.requests), strings.Contains(logOf(t, s), "hush"))
	})
}

func TestARefusalIsFinalAndSlackIsPaced(t *testing.T) {
	chat, pager := listen(t), listen(t)
	s := start(t, "", "chat: {"+chat.slack(t)+"}", "pager: {"+pager.webhook(t)+"}")
	large(t, s, "INV-1")
	chat.next(t).answer(404, "channel_not_found")
	pager.next(t).answer(410, "gone_away")
	Want(t, "HTTP 404 channel_not_found, HTTP 410", until(t, s, "chat", empty).LastError+",", until(t, s, "pager", empty).LastError)
	has(t, scrape(t, s), `{destination="chat",outcome="abandoned"} 1`, `{destination="pager",outcome="abandoned"} 1`)

	i := large(t, s, "INV-2")
	has(t, string(chat.take(t).body), i.ID)
	until(t, s, "chat", empty)
	state := outlet(t, s, "chat")
	Want(t, "1s", state.FreeAt.Sub(state.DeliveredAt))
}

func TestOnlyAnIntentThatStillNeedsSomeoneIsAnnounced(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, database string) {
		slow, quick := listen(t), listen(t)
		s := start(t, database, "slow: {"+slow.webhook(t)+"}", "quick: {"+quick.webhook(t)+"}")
		ctx, one, two := t.Context(), controller(t, s, "controller"), controller(t, s, "deputy")
		large(t, s, "INV-1")
		held := slow.next(t)
		quick.take(t)
		rejected, approved := large(t, s, "INV-2"), large(t, s, "INV-3")
		Want(t, rejected.ID, quick.take(t).Data.Intent)
		first := quick.take(t)
		until(t, s, "quick", empty)

		Must(s.Admin.Halt(ctx, api.HaltRequest{Connector: "bank"}))(t)
		Must(one.Reject(ctx, rejected.ID, api.Opinion{Digest: rejected.Digest}))(t)
		Must(one.Approve(ctx, approved.ID, api.Opinion{Digest: approved.Digest}))(t)
		Want(t, "0 2", until(t, s, "quick", empty).Waiting, Must(s.Notifier.Destinations(ctx))(t)[1].Waiting)
		Want(t, "queued", Must(two.Approve(ctx, approved.ID, api.Opinion{Digest: approved.Digest}))(t).State)
		held.answer(200, "")
		until(t, s, "slow", empty)
		Want(t, "0 0", len(slow.requests), len(quick.requests))

		Must(two.RevokeApproval(ctx, approved.ID))(t)
		again := quick.take(t)
		Want(t, approved.ID+" "+approved.ID+" false", again.Data.Intent, slow.take(t).Data.Intent, again.ID == first.ID)
	})
}

func TestASendThatAStopCutsShortIsMadeAfterTheRestart(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, database string) {
		r := listen(t)
		s := start(t, database, "pager: {"+r.webhook(t)+"}")
		large(t, s, "INV-1")
		first := r.next(t)
		ended, end := context.WithCancel(t.Context())
		end()
		Check(t, s.Stop(ended))
		s.Server = Must(server.Start(t.Context(), s.Config))(t)
		Want(t, first.ID, r.take(t).ID)
		Want(t, "", until(t, s, "pager", empty).LastError)
	})
}

func TestTheHoldOfAServerThatDiedRunsOut(t *testing.T) {
	r := listen(t)
	s := start(t, "", "pager: {"+r.webhook(t)+"}")
	ends := time.Now().Add(300 * time.Millisecond).UTC()
	hurry(t, s, fmt.Sprintf(`INSERT INTO outlets VALUES ('pager', CAST('{"holder":"send_dead","free_at":%q}' AS BLOB))`, ends.Format(time.RFC3339Nano)))
	large(t, s, "INV-1")
	r.take(t)
	Want(t, "false", until(t, s, "pager", empty).DeliveredAt.Before(ends))
}

func TestOneOfSeveralReplicasSends(t *testing.T) {
	r := listen(t)
	first := Start(t, server.Config{Database: pgtest.Database(t)})
	all := []*Site{first, first.Replica(), first.Replica()}
	configure(t, first, "pager: {"+r.webhook(t)+"}")
	const count = 30
	var proposers sync.WaitGroup
	defer proposers.Wait()
	for n := range count {
		proposers.Go(func() {
			all[n%3].Propose(api.Proposal{Action: "tell", Args: fmt.Appendf(nil, `{"text":"%d","iban":"GB29NWBK6016"}`, n)}, 0)
		})
	}
	told := map[string]bool{}
	for range count {
		got := r.next(t)
		Want(t, "0", len(r.requests))
		told[got.answer(200, "").Data.Intent] = true
	}
	until(t, first, "pager", empty)
	Want(t, "30 0", len(told), len(r.requests))
}

func TestTheOutboxIsBounded(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, database string) {
		r := listen(t)
		s := start(t, database, "pager: {"+r.webhook(t)+"}")
		s.Propose(Do("note", Doubtful), Patience)
		r.next(t).answer(503, "", "Retry-After", "99999999")
		until(t, s, "pager", failing)
		state := outlet(t, s, "pager")
		Want(t, "1h0m0s", state.FreeAt.Sub(state.FailedAt))
		left := func(count int) (ids string) {
			for limit := time.Now().Add(Patience); !strings.Contains(scrape(t, s), fmt.Sprintf(`outcome="abandoned"} %d`+"\n", count)); {
				if time.Now().After(limit) {
					t.Fatalf("%d were never given up", count)
				}
			}
			Check(t, s.SQL().QueryRowContext(t.Context(), `SELECT count(*) || ' ' || coalesce(min(id) || ' ' || max(state), '') FROM outbox`).Scan(&ids))
			return ids
		}

		hurry(t, s, fmt.Sprintf(`WITH RECURSIVE up(n) AS (SELECT 1001 UNION ALL SELECT n + 1 FROM up WHERE n < 1002 + %d)
			INSERT INTO outbox SELECT 'int_' || n, 'pager', 'a' || n, 'awaiting_approval', made_at + n, due_at, 0 FROM up, outbox`, notify.MaxWaiting))
		Want(t, "1000 a1004 escalated", left(3))
		hurry(t, s, fmt.Sprintf(`UPDATE outbox SET made_at = made_at - %d WHERE state = 'escalated'`, notify.GiveUpAfter.Microseconds()))
		Want(t, "999 a1004 awaiting_approval", left(4))
		configure(t, s)
		Want(t, "0 ", left(1003))
		has(t, logOf(t, s), "the release no longer has this destination")
	})
}
