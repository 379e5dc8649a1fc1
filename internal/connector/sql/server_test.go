package sql_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const page = "../../../docs/sql.md"

// tables returns the schema in docs/sql.md.
func tables(t *testing.T) string {
	_, rest, _ := strings.Cut(string(Must(os.ReadFile(page))(t)), "```sql\n")
	schema, _, _ := strings.Cut(rest, "```")
	return schema
}

// serve starts a server with the release in docs/sql.md, pointed at the target.
func (d *target) serve(oldnew ...string) *Site {
	s, password := Start(d.t, server.Config{}), "password: ${{ env.SECRET }}"
	if d.addr == "" {
		password = ""
	}
	s.Serve(Documented(d.t, page), append(oldnew,
		"postgres://doorsill@db.example.com/shop?sslmode=verify-full", fmt.Sprintf("%q", d.url), "password: ${{ env.SHOP_PASSWORD }}", password)...)
	return s
}

func discount(order int, amount string) api.Proposal {
	return api.Proposal{Action: "order.discount", Args: fmt.Appendf(nil, `{"order":%d,"amount":%q}`, order, amount)}
}

func (d *target) order() string {
	return fmt.Sprint(d.count(`SELECT pence FROM orders WHERE id = 1`), " v", d.count(`SELECT version FROM orders WHERE id = 1`))
}

// history returns an intent's state, and the outcome of each attempt.
func history(i api.Intent) string {
	text := string(i.State)
	for _, attempt := range i.Attempts {
		text += " " + attempt.Outcome
	}
	return text
}

func settled(t *testing.T, s *Site, p api.Proposal) api.Intent {
	t.Helper()
	d := s.Propose(p, Patience)
	if d.Intent == nil {
		t.Fatal(d.Reasons)
	}
	return Must(s.Agent.Intent(t.Context(), d.Intent.ID, Patience))(t)
}

func TestEffectIsVerifiedOnceThoughItsReplyIsCutOff(t *testing.T) {
	t.Parallel()
	for mark, want := range map[string]string{"COMMIT": "verified in_doubt", "UPDATE orders": "verified not_sent ok"} {
		d := onPostgres(t, tables(t))
		wire := d.relayed()
		s := d.serve()
		wire.CutAfter(mark)
		i := settled(t, s, discount(1, "5 GBP"))
		Want(t, want+` {"total":{"currency":"GBP","value":"95.00"}} 1`, history(i), string(i.Result), wire.Cuts())
		again := s.Propose(discount(1, "5.00 GBP"), Patience)
		Want(t, "200 verified true 9500 v2", Outcome(again), again.Duplicate, d.order())
		if strings.Contains(string(s.Dump()), Secret) {
			t.Error("the password is stored")
		}
	}
}

func TestEffectIsStoppedIfTheRowMovedAfterApproval(t *testing.T) {
	t.Parallel()
	onEach(t, tables(t), func(t *testing.T, d *target) {
		s := d.serve()
		waiting := s.Propose(discount(1, "50 GBP"), Patience)
		Want(t, "202 awaiting_approval", Outcome(waiting))
		Must(s.Admin.Halt(t.Context(), api.HaltRequest{}))(t)
		Must(s.Admin.Approve(t.Context(), waiting.Intent.ID, api.Opinion{Digest: waiting.Intent.Digest}))(t)
		d.exec(`UPDATE orders SET pence = 6000, version = 2`)
		Must(s.Admin.Resume(t.Context(), api.HaltRequest{}))(t)
		i := Must(s.Agent.Intent(t.Context(), waiting.Intent.ID, Patience))(t)
		Want(t, "stopped state_changed 6000 v2", history(i), i.Reasons[0].Code, d.order())
		Want(t, "verified ok 1000 v3", history(s.Approve(s.Propose(discount(1, "50 GBP"), Patience).Intent)), d.order())
		none := s.Propose(discount(2, "1 GBP"), Patience)
		Want(t, "403 precondition_failed there is no such open order in that currency", Outcome(none), none.Reasons[0].Message)
	})
}

// The other writer commits after the gate has passed, so only the database can prevent this race.
func TestEffectFailsIfTheRowMovesAfterTheGate(t *testing.T) {
	t.Parallel()
	d := onPostgres(t, tables(t))
	s := d.serve()
	other := Must(d.db.BeginTx(t.Context(), nil))(t)
	Must(other.Exec(`UPDATE orders SET pence = 6000, version = 2`))(t)
	decision := Later(func() api.Decision { return s.Propose(discount(1, "5 GBP"), Patience) })
	await(t, func() bool {
		return d.count(`SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()`) == 1
	})
	Check(t, other.Commit())
	i := Receive(t, decision).Intent
	Want(t, "failed refused 6000 v2", history(*i), d.order())
	wantPrefix(t, "the target refused it: rolled back, SQLSTATE P0004: commit_if does not hold", i.Reasons[0].Message)
}

func TestCancelRollsAStatementBack(t *testing.T) {
	t.Parallel()
	onEach(t, tables(t), func(t *testing.T, d *target) {
		// Each changes the row, and then holds its lock until it is stopped.
		slow, running := "pg_sleep(600)::text", func() bool { return d.sleepers() == 1 }
		if d.addr == "" {
			slow = "(WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c)"
			running = func() bool { _, err := os.Stat(strings.TrimPrefix(d.url, "sqlite:") + "-journal"); return err == nil }
		}
		s := d.serve("RETURNING pence", "RETURNING pence, "+slow, "recovery: {", "recovery: {interruptible: true, ")
		id := s.Propose(discount(1, "5 GBP"), time.Millisecond).Intent.ID
		await(t, running)
		Must(s.Agent.Cancel(t.Context(), id))(t)
		await(t, func() bool { return !running() })
		i := Must(s.Agent.Intent(t.Context(), id, Patience))(t)
		Want(t, "failed not_sent cancelled 10000 v1", history(i), i.Reasons[0].Code, d.order())
	})
}

func TestDeleteOverMaxRowsIsRolledBack(t *testing.T) {
	t.Parallel()
	onEach(t, tables(t), func(t *testing.T, d *target) {
		d.exec(`WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 505)
			INSERT INTO orders (id, customer, status, pence) SELECT n + 1, CASE WHEN n > 500 THEN 'few' ELSE 'many' END, 'draft', 0 FROM c`)
		s := d.serve()
		drafts := func(customer string) api.Intent {
			return settled(t, s, api.Proposal{Action: "drafts.delete", Args: fmt.Appendf(nil, `{"customer":%q}`, customer)})
		}
		i := drafts("many")
		Want(t, "failed refused 506", history(i), d.count(`SELECT count(*) FROM orders`))
		Want(t, "the target refused it: rolled back, SQLSTATE P0003: the statement affects 500 rows, and max_rows is 5", i.Reasons[0].Message)
		Want(t, "verified ok 501", history(drafts("few")), d.count(`SELECT count(*) FROM orders`))
	})
}

func TestQueryVerifiesAnHTTPEffect(t *testing.T) {
	t.Parallel()
	onEach(t, tables(t), func(t *testing.T, d *target) {
		warehouse := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var shipment struct {
				Order     int
				Reference string
			}
			_ = json.NewDecoder(r.Body).Decode(&shipment)
			d.exec(`INSERT INTO shipments VALUES ($1, $2)`, min(shipment.Order, 2), shipment.Reference) // it takes order 3 for 2
			if shipment.Order == 2 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}))
		defer warehouse.Close()
		s := d.serve("https://warehouse.example.com", warehouse.URL)
		for order, want := range map[int]string{1: "verified ok", 2: "verified in_doubt", 3: "escalated ok"} {
			Want(t, want, history(settled(t, s, api.Proposal{Action: "order.ship", Args: fmt.Appendf(nil, `{"order":%d}`, order)})))
		}
		Want(t, "3", d.count(`SELECT count(*) FROM shipments`))
	})
}

func TestFactsAreAssumedOnDatabaseErrorButNotOnBadArguments(t *testing.T) {
	t.Parallel()
	d := onPostgres(t, tables(t))
	s := d.serve("        keep:  ", "        on_unavailable: {status: open, pence: 10000, version: 1}\n        keep:  ")
	huge := api.Proposal{Action: "order.discount", Args: []byte(`{"order":9223372036854775808,"amount":"50 GBP"}`)}
	Want(t, "422 invalid_arguments", Outcome(s.Propose(huge, Patience)))
	d.exec(`ALTER TABLE orders RENAME TO gone`)
	Want(t, "202 awaiting_approval", Outcome(s.Propose(discount(1, "50 GBP"), Patience)))
}
