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

func TestFailedDeliveryIsRetriedWithSameID(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		r, elsewhere := newReceiver(t), newReceiver(t)
		s := start(t, database, "pager: {"+r.webhook(t)+"}")
		proposeLargePayment(t, s, "INV-1")
		first := r.next(t).respond(307, r.url, "Location", elsewhere.url)
		second := r.next(t).respond(429, "", "Retry-After", "900")
		status := waitForStatus(t, s, "pager", func(s notify.Status) bool { return s.LastError == "HTTP 429" })
		state := destinationState(t, s, "pager")
		Want(t, "1 true true 15m0s", status.Waiting, status.Failing, status.Oldest > 0, state.FreeAt.Sub(state.FailedAt))
		wantContains(t, scrape(t, s), `doorsill_notifications_total{destination="pager",outcome="failed"} 2`,
			`doorsill_waiting_notifications{destination="pager"} 1`)
		wantContains(t, readLog(t, s), `attempt=1 error="HTTP 307"`)

		execAndWake(t, s, `UPDATE outbox SET due_at = 1`, `DELETE FROM outlets`)
		for _, again := range []*request{second, r.accept(t)} {
			Want(t, first.ID+" "+string(first.body), again.ID, string(again.body))
		}
		Want(t, "false 0 false", waitForStatus(t, s, "pager", isEmpty).Failing, len(elsewhere.requests), strings.Contains(readLog(t, s), "hush"))
	})
}

func TestPermanentFailureIsNotRetriedAndSlackIsRateLimited(t *testing.T) {
	t.Parallel()
	chat, pager := newReceiver(t), newReceiver(t)
	s := start(t, "", "chat: {"+chat.slack(t)+"}", "pager: {"+pager.webhook(t)+"}")
	proposeLargePayment(t, s, "INV-1")
	chat.next(t).respond(404, "channel_not_found")
	pager.next(t).respond(410, "gone_away")
	Want(t, "HTTP 404 channel_not_found, HTTP 410", waitForStatus(t, s, "chat", isEmpty).LastError+",",
		waitForStatus(t, s, "pager", isEmpty).LastError)
	wantContains(t, scrape(t, s), `{destination="chat",outcome="abandoned"} 1`, `{destination="pager",outcome="abandoned"} 1`)

	i := proposeLargePayment(t, s, "INV-2")
	wantContains(t, string(chat.accept(t).body), i.ID)
	waitForStatus(t, s, "chat", isEmpty)
	state := destinationState(t, s, "chat")
	Want(t, "1s", state.FreeAt.Sub(state.DeliveredAt))
}

func TestNotificationIsDroppedOnceIntentNeedsNobody(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		slow, quick := newReceiver(t), newReceiver(t)
		s := start(t, database, "slow: {"+slow.webhook(t)+"}", "quick: {"+quick.webhook(t)+"}")
		ctx, one, two := t.Context(), enrolController(t, s, "controller"), enrolController(t, s, "deputy")
		proposeLargePayment(t, s, "INV-1")
		held := slow.next(t)
		quick.accept(t)
		rejected, approved := proposeLargePayment(t, s, "INV-2"), proposeLargePayment(t, s, "INV-3")
		Want(t, rejected.ID, quick.accept(t).Data.Intent)
		first := quick.accept(t)
		waitForStatus(t, s, "quick", isEmpty)

		Must(s.Admin.Halt(ctx, api.HaltRequest{Connector: "bank"}))(t)
		Must(one.Reject(ctx, rejected.ID, api.Opinion{Digest: rejected.Digest}))(t)
		Must(one.Approve(ctx, approved.ID, api.Opinion{Digest: approved.Digest}))(t)
		Want(t, "0 2", waitForStatus(t, s, "quick", isEmpty).Waiting, Must(s.Notifier.Destinations(ctx))(t)[1].Waiting)
		Want(t, "queued", Must(two.Approve(ctx, approved.ID, api.Opinion{Digest: approved.Digest}))(t).State)
		held.respond(200, "")
		waitForStatus(t, s, "slow", isEmpty)
		Want(t, "0 0", len(slow.requests), len(quick.requests))

		Must(two.RevokeApproval(ctx, approved.ID))(t)
		again := quick.accept(t)
		Want(t, approved.ID+" "+approved.ID+" false", again.Data.Intent, slow.accept(t).Data.Intent, again.ID == first.ID)
	})
}

func TestInterruptedDeliveryIsRetriedAfterRestart(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		r := newReceiver(t)
		s := start(t, database, "pager: {"+r.webhook(t)+"}")
		proposeLargePayment(t, s, "INV-1")
		first := r.next(t)
		ended, end := context.WithCancel(t.Context())
		end()
		Check(t, s.Stop(ended))
		s.Server = Must(server.Start(t.Context(), s.Config))(t)
		Want(t, first.ID, r.accept(t).ID)
		Want(t, "", waitForStatus(t, s, "pager", isEmpty).LastError)
	})
}

func TestLeaseOfDeadServerExpires(t *testing.T) {
	r := newReceiver(t)
	s := start(t, "", "pager: {"+r.webhook(t)+"}")
	ends := time.Now().Add(300 * time.Millisecond).UTC()
	execAndWake(t, s, fmt.Sprintf(`INSERT INTO outlets VALUES ('pager', CAST('{"holder":"send_dead","free_at":%q}' AS BLOB))`,
		ends.Format(time.RFC3339Nano)))
	proposeLargePayment(t, s, "INV-1")
	r.accept(t)
	Want(t, "false", waitForStatus(t, s, "pager", isEmpty).DeliveredAt.Before(ends))
}

func TestOnlyOneReplicaDelivers(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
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
		told[got.respond(200, "").Data.Intent] = true
	}
	waitForStatus(t, first, "pager", isEmpty)
	Want(t, "30 0", len(told), len(r.requests))
}

func TestOutboxIsBounded(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		r := newReceiver(t)
		s := start(t, database, "pager: {"+r.webhook(t)+"}")
		s.Propose(Do("note", Doubtful), Patience)
		r.next(t).respond(503, "", "Retry-After", "99999999")
		waitForStatus(t, s, "pager", isFailing)
		state := destinationState(t, s, "pager")
		Want(t, "1h0m0s", state.FreeAt.Sub(state.FailedAt))
		left := func(count int) (ids string) {
			for limit := time.Now().Add(Patience); !strings.Contains(scrape(t, s), fmt.Sprintf(`outcome="abandoned"} %d`+"\n", count)); {
				if time.Now().After(limit) {
					t.Fatalf("timed out waiting for %d abandoned notifications", count)
				}
			}
			Check(t, s.SQL().QueryRowContext(t.Context(),
				`SELECT count(*) || ' ' || coalesce(min(id) || ' ' || max(state), '') FROM outbox`).Scan(&ids))
			return ids
		}

		execAndWake(t, s, fmt.Sprintf(`WITH RECURSIVE up(n) AS (SELECT 1001 UNION ALL SELECT n + 1 FROM up WHERE n < 1002 + %d)
			INSERT INTO outbox SELECT 'int_' || n, 'pager', 'a' || n, 'awaiting_approval', made_at + n, due_at, 0 FROM up, outbox`,
			notify.MaxWaiting))
		Want(t, "1000 a1004 escalated", left(3))
		execAndWake(t, s, fmt.Sprintf(`UPDATE outbox SET made_at = made_at - %d WHERE state = 'escalated'`, notify.MaxAge.Microseconds()))
		Want(t, "999 a1004 awaiting_approval", left(4))
		configure(t, s)
		Want(t, "0 ", left(1003))
		wantContains(t, readLog(t, s), "the release no longer has this destination")
	})
}
