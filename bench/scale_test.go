package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var stored = flag.Int("stored", 1_000_000, "how many intents BenchmarkStored begins with")

// scatteredKey returns an SQL expression that computes a key from s.seq. The keys are spread over the alphabet as
// digests would be, so that indexes fill realistically.
func scatteredKey(alphabet string, length int) string {
	var key strings.Builder
	for place, n := 1, 0; place < 200_000; place, n, length = place*len(alphabet), n+1, length-1 {
		fmt.Fprintf(&key, "substr('%s', CAST(s.seq / %d %% %d + 1 AS INTEGER), 1) || ", alphabet, place, len(alphabet))
	}
	return fmt.Sprintf("%s'%s' || (1000000000 + s.seq)", &key, strings.Repeat("0", length-10))
}

// fill makes one real intent and copies it count times, with its related rows and the event of its decision. The copies
// are older than the budget's window.
func (s *subject) fill(t testing.TB, count int) {
	s.load(t, 1, 0)
	s.system.stop()
	const old = ` FROM stories s WHERE s.seq > 1`
	db, obscured := s.sql(t), scatteredKey("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", 24)
	for _, query := range []string{
		fmt.Sprintf(`INSERT INTO stories (id, action, requestor, agent, standing, at, erased)
			WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			SELECT 'int_0000000000000000' || (1000000000 + i), action, requestor, agent, '', at - 100000000000 + i, 0 FROM n, stories WHERE seq = 1`, count),
		`INSERT INTO intents (seq, id, action, grant_id, requestor, consequence, state, since, phase, connector, body)
			SELECT s.seq, s.id, i.action, i.grant_id, i.requestor, 'sha256:' || ` + scatteredKey("0123456789abcdef", 64) + `, i.state, s.at, i.phase, i.connector, i.body
			FROM stories s, intents i WHERE s.seq > 1 AND i.seq = 1`,
		`INSERT INTO fences (name, effects) SELECT ` + obscured + `, 2` + old,
		`INSERT INTO places (fence, intent, standing, since) SELECT (SELECT seq FROM fences WHERE name = ` + obscured + `), seq, 0, at` + old,
		`INSERT INTO marks (mark, story) SELECT ` + obscured + `, seq` + old,
		`INSERT INTO charges (meter, charged_at, holder, amount, held) SELECT (SELECT name FROM meters), at, id, 100, 0` + old,
		`UPDATE meters SET since = (SELECT max(at)` + old + `)`,
		`INSERT INTO events (subject, body, salt, content) SELECT s.id, e.body, e.salt, e.content FROM stories s, events e
			WHERE s.seq > 1 AND e.seq = (SELECT min(seq) FROM events WHERE subject = (SELECT id FROM stories WHERE seq = 1))`,
	} {
		Must(db.Exec(query))(t)
	}
	s.start(t)
	for unsealed := true; unsealed; time.Sleep(time.Second / 4) {
		Check(t, db.QueryRow(`SELECT coalesce(max(event), 0) < (SELECT max(seq) FROM events) FROM log`).Scan(&unsealed))
	}
	s.system.stop()
	if s.database != "" {
		Must(db.Exec(`VACUUM ANALYZE`))(t)
		Must(db.Exec(`CHECKPOINT`))(t)
	}
	Check(t, db.Close())
	s.start(t)
}

func TestFilledStoreStillWorks(t *testing.T) {
	for _, database := range databases {
		t.Run(database, func(t *testing.T) {
			s, intents := subjectFactory(t, database)("full", "doorsill"), 0
			s.fill(t, 300)
			s.load(t, 4, 0)
			s.audit(t)
			Check(t, s.sql(t).QueryRow(`SELECT count(*) FROM intents`).Scan(&intents))
			Want(t, "305", intents)
		})
	}
}

func (s *subject) size(t testing.TB) (bytes float64) {
	query := `SELECT page_count * page_size FROM pragma_page_count, pragma_page_size`
	if s.database != "" {
		query = `SELECT pg_database_size(current_database())`
	}
	Check(t, s.sql(t).QueryRow(query).Scan(&bytes))
	return bytes
}

func BenchmarkStored(b *testing.B) {
	for _, database := range databases {
		b.Run(database, func(b *testing.B) {
			newSubject := subjectFactory(b, database)
			empty, full := newSubject("empty", "doorsill"), newSubject("full", "doorsill")
			full.fill(b, *stored)
			before := empty.size(b)
			alternate(b, []*subject{empty, full}, 64)
			b.ReportMetric((empty.size(b)-before)/float64(empty.effects), "bytes/effect")
			_, resident := full.system.stop()
			b.ReportMetric(resident, "full-peak-MB")
			b.ReportMetric(full.system.startup.Seconds(), "full-startup-s")
		})
	}
}

// BenchmarkTenfold measures how the cost of an effect grows with the number of actions, of rules, and of intents that
// wait for approval.
func BenchmarkTenfold(b *testing.B) {
	_, pay, _ := strings.Cut(string(Must(os.ReadFile("doorsill.yaml"))(b)), "  pay:\n")
	pay, _, _ = strings.Cut(pay, "\npolicy:")
	more := func(heading string, count int, format string) []string {
		text := heading
		for n := range count {
			text += fmt.Sprintf(format, n)
		}
		return []string{heading, text}
	}
	for _, database := range databases {
		b.Run(database, func(b *testing.B) {
			newSubject := subjectFactory(b, database)
			all := []*subject{newSubject("plain", "doorsill")}
			for _, n := range []int{10, 100} {
				actions := newSubject(fmt.Sprint(10*n, "actions"), "doorsill", append(more("\nactions:\n", 10*n, "  pay%d:\n"+pay),
					more("\npolicy:\n", 10*n, "  - {name: pay%d, actions: [pay%[1]d], then: allow}\n")...)...)
				b.ReportMetric(actions.system.startup.Seconds(), actions.name+"-startup-s")
				rules := newSubject(fmt.Sprint(n, "rules"), "doorsill", more("\npolicy:\n", n, "  - {name: no%d, actions: [pay], when: args.invoice == \"X%[1]d\", then: block}\n")...)
				waiting := newSubject(fmt.Sprint(100*n, "waiting"), "doorsill")
				var asking errgroup.Group
				asking.SetLimit(64)
				for k := range 100 * n {
					asking.Go(func() error {
						err := waiting.propose(b, fmt.Sprint("large", k), "2000 GBP")
						if !answered(err, "202") {
							return fmt.Errorf("the proposal does not wait for approval: %w", err)
						}
						return nil
					})
				}
				Check(b, asking.Wait())
				all = append(all, actions, rules, waiting)
			}
			alternate(b, all, 64)
		})
	}
}

func answered(err error, status string) bool {
	return strings.Contains(fmt.Sprint(err), "s: "+status+" ")
}

// BenchmarkOverload runs more clients than the agent door accepts. A rejected client waits the second that the server
// asks for, and continues.
func BenchmarkOverload(b *testing.B) {
	for _, database := range databases {
		b.Run(database, func(b *testing.B) {
			s, began := subjectFactory(b, database)("doorsill", "doorsill"), time.Now()
			var done, refused atomic.Int64
			var clients sync.WaitGroup
			slowest := make([]time.Duration, 6000)
			for client := range slowest {
				clients.Go(func() {
					for n := 0; time.Since(began) < 5**turn; n++ {
						asked := time.Now()
						err := s.propose(b, fmt.Sprint(client, "-", n), "1 GBP")
						slowest[client] = max(slowest[client], time.Since(asked))
						switch {
						case err == nil:
							done.Add(1)
						case answered(err, "503"), answered(err, "429"):
							refused.Add(1)
							time.Sleep(time.Second)
						default:
							b.Error(err)
							return
						}
					}
				})
			}
			clients.Wait()
			s.effects = int(done.Load())
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(s.effects)/time.Since(began).Seconds(), "effects/s")
			s.audit(b)
			_, resident := s.system.stop()
			b.ReportMetric(float64(refused.Load()), "refused")
			b.ReportMetric(slices.Max(slowest).Seconds(), "slowest-s")
			b.ReportMetric(resident, "peak-MB")
		})
	}
}
