package bench

import (
	"database/sql"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	doorsill "github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var (
	rounds = flag.Int("rounds", 5, "how often each system has its turn")
	turn   = flag.Duration("turn", 3*time.Second, "how long a turn lasts")
)

var databases = []string{"sqlite", "postgres"}

// subject is one measured system, with its own target and database.
type subject struct {
	name, role            string
	data, database, token string
	system, target        process
	effects               int
	rates                 []float64
	latencies             []time.Duration
}

// subjectFactory returns a function that starts subjects on one kind of database. Its oldnew arguments are pairs of old
// and new text to replace in Doorsill's release.
func subjectFactory(t testing.TB, database string) func(name, role string, oldnew ...string) *subject {
	var cluster *pgtest.Cluster
	if database == "postgres" {
		cluster = pgtest.StartDurable(t)
	}
	return func(name, role string, oldnew ...string) *subject {
		s := &subject{name: name, role: role, data: t.TempDir(), target: start(t, "target")}
		if cluster != nil {
			s.database = cluster.Database(t)
		}
		release := strings.NewReplacer(oldnew...).Replace(string(Must(os.ReadFile("doorsill.yaml"))(t)))
		Check(t, os.WriteFile(filepath.Join(s.data, "doorsill.yaml"), []byte(release), 0o600))
		s.start(t)
		if role == "doorsill" {
			admin := strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(s.data, server.AdminTokenFile)))(t)))
			s.token = Must(doorsill.Operator{URL: s.system.Operator, Token: admin}.IssueGrant(t.Context(), api.NewGrant{
				TTL: api.Duration(24 * time.Hour), Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"pay"}, Resources: []string{"invoice:*"}},
			}))(t).Token
		}
		return s
	}
}

func (s *subject) start(t testing.TB) {
	s.system = start(t, s.role, "TARGET="+s.target.Agent, "DATABASE="+s.database, "DATA="+s.data)
}

// sql opens Doorsill's database.
func (s *subject) sql(t testing.TB) *sql.DB {
	driver, where := "pgx", s.database
	if where == "" {
		driver, where = "sqlite3", "file:"+filepath.Join(s.data, server.DatabaseFile)+"?_pragma=busy_timeout(60000)&_pragma=cache_size(-150000)"
	}
	db := Must(sql.Open(driver, where))(t)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func (s *subject) propose(t testing.TB, invoice, amount string) error {
	proposal := fmt.Appendf(nil, `{"action":"pay","args":{"invoice":%q,"amount":%q}}`, invoice, amount)
	_, err := call(t.Context(), http.MethodPost, s.system.Agent+"/v0/intents?wait=60s", s.token, proposal)
	return err
}

// load runs concurrent clients for span. Each proposes one payment at a time and waits for its outcome.
func (s *subject) load(t testing.TB, clients int, span time.Duration) (rate float64, latencies []time.Duration) {
	var running sync.WaitGroup
	began, taken := time.Now(), make([][]time.Duration, clients)
	for client := range clients {
		running.Go(func() {
			for asked := time.Now(); taken[client] == nil || asked.Sub(began) < span; asked = time.Now() {
				if err := s.propose(t, fmt.Sprint(s.effects, "-", client, "-", len(taken[client])), "1 GBP"); err != nil {
					t.Error(s.name, err)
					return
				}
				taken[client] = append(taken[client], time.Since(asked))
			}
		})
	}
	running.Wait()
	latencies = slices.Concat(taken...)
	s.effects += len(latencies)
	return float64(len(latencies)) / time.Since(began).Seconds(), latencies
}

// audit checks that the target's ledger has exactly one payment for each reported effect.
func (s *subject) audit(t testing.TB) {
	var ledger Ledger
	get(t, s.target.Agent+"/ledger", &ledger)
	Want(t, fmt.Sprint(s.name, " ", Ledger{s.effects, s.effects}), s.name, ledger)
}

// alternate loads the subjects in turns, so that changes in the machine's speed affect them equally.
func alternate(b *testing.B, all []*subject, clients int) {
	for round := range *rounds + 1 {
		for _, s := range all {
			rate, latencies := s.load(b, clients, *turn)
			if round > 0 { // the first round is a warm-up
				s.rates, s.latencies = append(s.rates, rate), append(s.latencies, latencies...)
			}
			if s.role == "doorsill" { // let it seal its log before the next subject's turn
				time.Sleep(1200 * time.Millisecond)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, s := range all {
		s.audit(b)
		if b.Failed() {
			b.FailNow()
		}
		b.ReportMetric(median(s.rates), s.name+"-effects/s")
	}
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
