package console_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// fill copies two real intents into a million, of which one in a hundred waits. They cover 10 actions
// and 1,000 requestors, and each has one search key, as it would for its resource.
const fill = `
INSERT INTO stories (seq, id, action, requestor, agent, standing, at, erased)
	WITH RECURSIVE n (i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 1000099)
	SELECT i, 'int_' || i, CASE WHEN i % 2 = 0 THEN 'payment.release' ELSE 'other.' || (i % 18) END, 'person:' || (i % 1000), 'agent:' || (i % 2), '',
		1700000000000000 + i * CAST(10000000 AS BIGINT), 0 FROM n;
INSERT INTO intents (seq, id, action, grant_id, requestor, consequence, state, since, phase, connector, body)
	SELECT s.seq, s.id, s.action, i.grant_id, s.requestor, s.id, i.state, s.at, i.phase, i.connector, i.body FROM stories s
	JOIN intents i ON i.seq = CASE WHEN s.seq % 100 = 0 THEN 2 ELSE 1 END WHERE s.seq >= 100;
INSERT INTO marks (mark, story) SELECT 'mark' || seq, seq FROM stories WHERE seq >= 100`

// BenchmarkPagesWithMillionIntents times whole pages, over HTTP. It is on PostgreSQL if POSTGRES is set.
func BenchmarkPagesWithMillionIntents(b *testing.B) {
	var database string
	if os.Getenv("POSTGRES") != "" {
		database = pgtest.Database(b)
	}
	s := newFixture(b, database)
	s.proposeUntil(s.payment("INV-1", 500, "acme"), api.Verified)
	s.waitingPayment("INV-2", 5000)
	Must(s.SQL().Exec(fill))(b)
	if database != "" {
		Must(s.SQL().Exec("VACUUM ANALYZE"))(b)
	}
	for _, role := range []string{"controller", "auditor", "stranger"} {
		r := s.httpClient(s.person(role, role))
		for _, query := range []string{
			"inbox", "", "q=invoice:INV-1", "q=person:7", "q=agent:1", "action=other.*", "state=verified", "state=open",
			"state=blocked", "to=2023-12-01",
			"q=agent:1&action=payment.release", "q=agent:1&action=other.*&state=open",
		} {
			path := strings.Replace("/activity?"+query, "activity?inbox", "", 1)
			b.Run(fmt.Sprint(role, "/", query), func(b *testing.B) {
				var p page
				for b.Loop() {
					p = r.get(path)
				}
				p.wantText(b, 200)
				b.ReportMetric(float64(strings.Count(p.html, `class="row"`)), "rows")
			})
		}
	}
}
