package torture

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	"github.com/doorsill/doorsill/internal/testkit/program"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	m.Run()
}

var (
	kills  = flag.Int("kills", 12, "how often to kill a server, on each database")
	faults = flag.Int("faults", 1, "how often to cause each fault of the network, and each kind of failover")
	seed   = flag.Uint64("seed", 0, "fixes the payments and the faults; 0 takes a new one")
)

const (
	invoicesPerKill = 4
	killsPerCrash   = 10
	// spread is the range of the random delays before a payment starts and before a kill.
	spread = 80 * time.Millisecond
	// settleTimeout limits the wait for all intents to close. It is longer than the contract's escalate_after.
	settleTimeout = 3 * time.Minute
)

func TestKills(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "doorsill")
	must(t, program.Build(binary))
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		torture(t, binary, nil, false, (*run).killAll)
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		torture(t, binary, pgtest.StartDurable(t), false, (*run).killAll)
	})
	for name, fault := range map[string]func(*run, context.Context){
		"silent": (*run).silence, "partition": (*run).partition, "failover": (*run).failOver, "lossy-failover": (*run).failOverLosing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			torture(t, binary, pgtest.StartDurable(t), true, func(r *run, ctx context.Context) { r.underLoad(ctx, fault) })
		})
	}
}

// run is one test run against one database.
type run struct {
	*clients
	rng                             *rand.Rand
	cluster                         *pgtest.Cluster
	killed, caught, crashes, probes int
	invoices                        []invoice
	losses                          losses
	kept                            string // a checkpoint
}

func torture(t *testing.T, binary string, cluster *pgtest.Cluster, proxied bool, injectFaults func(*run, context.Context)) {
	// A test that times out runs no cleanup, and would leave its servers behind.
	deadline, _ := t.Deadline()
	ctx, cancel := context.WithDeadline(t.Context(), cmp.Or(deadline, time.Now().Add(24*time.Hour)).Add(-10*time.Second))
	seed := cmp.Or(*seed, uint64(rand.Uint32()))
	t.Logf("-seed %d", seed)
	r := &run{rng: rand.New(rand.NewPCG(seed, 1)), cluster: cluster, clients: &clients{
		t: t, bank: startBank(t, rand.New(rand.NewPCG(seed, 2))),
		slots: make(chan struct{}, maxClients), told: map[string][]api.State{}, approved: map[string][]time.Time{}, resolved: map[string]bool{},
	}}
	defer r.running.Wait()
	defer cancel()
	defer r.showLogs()
	r.setUp(ctx, binary, proxied)
	injectFaults(r, ctx)
	r.bank.stopFaults()
	record := r.settle(ctx)
	audit(t, record, r.clients, r.losses)
	events := auditExport(ctx, r.operator(), r.kept, record, r.clients, r.losses)
	for _, replica := range r.replicas {
		if _, trace, found := strings.Cut(replica.logged(), "panic"); found {
			t.Errorf("a server logged: panic%.3000s", trace)
		}
	}
	states, attempts, orphans := tally(record)
	t.Logf("%d intents, %d attempts (%d left in doubt by a fault), %d payments in the ledger", len(record), attempts, orphans, len(r.bank.paid))
	t.Logf("an export of %d events verifies, and extends an earlier checkpoint", events)
	t.Logf("%d replies checked, %d proposals over budget, final states %v", r.replies, r.refusals, states)
	if r.killed > 0 && (r.caught == 0 || orphans == 0) {
		t.Error("no kill caught an attempt in flight, so this run shows nothing")
	}
}

func (r *run) killAll(ctx context.Context) {
	for r.killed < *kills && !r.t.Failed() {
		before := r.killed
		r.round(ctx)
		if before/100 < r.killed/100 {
			r.t.Logf("%d kills so far", r.killed)
		}
		if r.kept == "" && r.killed >= *kills/2 {
			head, _ := r.operator().Checkpoint(ctx) // or after the next round
			r.kept = head.Checkpoint
		}
	}
	r.t.Logf("%d kills (%d with a request at the bank), %d database crashes", r.killed, r.caught, r.crashes)
}

func (r *run) showLogs() {
	if !r.t.Failed() {
		return
	}
	for n, replica := range r.replicas {
		r.t.Logf("the log of replica %d ends:\n%s", n, tail(replica.logged()))
	}
}

func (r *run) setUp(ctx context.Context, binary string, proxied bool) {
	folder, database, replicas := r.t.TempDir(), "", 1
	if r.cluster != nil {
		database, replicas = r.cluster.Database(r.t), 3
	}
	for n := range replicas {
		var link *pgtest.Proxy
		if proxied {
			link = pgtest.NewProxy(r.t, r.cluster.Addr())
			database = pgtest.At(database, link.Addr())
		}
		r.replicas = append(r.replicas, newReplica(ctx, r.t, n, binary, folder, database, r.bank.url))
		r.replicas[n].link = link
		r.replicas[n].start()
	}
	var err error
	r.admin, err = server.ReadAdminToken(dataFolder(folder, 0))
	must(r.t, err)
	grant, err := r.operator().IssueGrant(ctx, api.NewGrant{
		Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"pay"}}, TTL: api.Duration(48 * time.Hour),
	})
	must(r.t, err)
	r.agent = grant.Token
}

func (r *run) operator() client.Operator { return r.operatorAt(r.replicas[0]) }

func (r *run) operatorAt(replica *replica) client.Operator {
	return client.Operator{URL: replica.doors.Load().Operator, Token: r.admin}
}

// round starts some payments, and kills a server while they are under way.
func (r *run) round(ctx context.Context) {
	victim, aimed, early := r.replicas[r.rng.IntN(len(r.replicas))], r.rng.IntN(2) == 0, r.rng.IntN(10) == 0
	moment := time.Duration(r.rng.Int64N(int64(spread)))
	r.invoice(ctx)
	// Counting requests, not time, keeps a slow machine from killing servers that have done nothing yet.
	c, caught := r.holdNthRequest(1 + r.rng.IntN(invoicesPerKill))
	// Chance alone seldom hits the few milliseconds of a send, so half the kills are aimed at one.
	if caught && (aimed || r.caught < 2) {
		victim = r.replicas[c.replica]
		victim.kill()
		close(c.released)
		r.caught++
	} else {
		close(c.released)
		pause(ctx, moment)
		victim.kill()
	}
	r.killed++
	if early && r.killed < *kills { // again, while it starts
		victim.launch()
		pause(ctx, moment)
		victim.kill()
		r.killed++
	}
	victim.start()
	if r.cluster != nil && r.crashes < r.killed/killsPerCrash {
		r.invoice(ctx)
		must(r.t, r.cluster.Crash())
		must(r.t, r.cluster.Restart())
		r.crashes++
	}
}

func (r *run) invoice(ctx context.Context) {
	for range invoicesPerKill {
		v := newInvoice(len(r.invoices), r.rng)
		r.invoices = append(r.invoices, v)
		r.send(ctx, v, time.Duration(r.rng.Int64N(int64(spread))))
	}
}

// holdNthRequest holds the nth request that reaches the bank after the call, if that happens soon.
func (r *run) holdNthRequest(n int) (c heldRequest, caught bool) {
	soon := time.Second / 2
	if r.caught < 2 { // without any, the run would fail
		n, soon = 1, 10*time.Second
	}
	for over := time.After(soon); ; close(c.released) {
		select {
		case c = <-r.bank.caught:
			n--
			if n == 0 {
				return c, true
			}
		case <-over:
			return heldRequest{released: make(chan struct{})}, false
		}
	}
}

// settle waits until the clients have finished and every intent is closed or escalated, and returns all intents.
func (r *run) settle(ctx context.Context) map[string]api.Intent {
	r.over.Store(true)
	moving := func(i api.Intent) bool { return i.State != api.Escalated }
	for limit := time.Now().Add(settleTimeout); len(r.slots) > 0 || slices.ContainsFunc(r.list(ctx, "open"), moving); {
		if r.losses != nil {
			r.actAsOperator(ctx)
		}
		if !pause(ctx, 200*time.Millisecond) || time.Now().After(limit) {
			r.t.Fatalf("%d clients still wait, and these are still open: %+v", len(r.slots), r.list(ctx, "open"))
		}
	}
	r.running.Wait() // seeing the channel empty does not synchronize with the clients' writes
	record := map[string]api.Intent{}
	for _, i := range r.list(ctx, "") {
		record[i.ID] = i
	}
	return record
}

// list returns the intents in a state. It retries, because the server may pick a connection that an earlier fault
// broke.
func (r *run) list(ctx context.Context, state string) (all []api.Intent) {
	for page := (client.Page{Limit: 500}); ; {
		var got api.IntentPage
		r.eventually(ctx, "intents are listed", func(ctx context.Context) (err error) {
			got, err = r.operator().Intents(ctx, state, page)
			return err
		})
		all, page.After = append(all, got.Intents...), got.Next
		if got.Next == "" {
			return all
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
