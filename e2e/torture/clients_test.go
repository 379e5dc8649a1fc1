package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// These must match testdata/doorsill.yaml.
const (
	approvalAbove = 80
	teamBudget    = 400
)

const (
	teamSize   = 10 // at 50 a payment on average, most teams run out
	maxClients = 64
	maxIntents = 3 // that one client makes for one invoice
)

type invoice struct {
	number, pounds int
	account        string
	refused        bool // by the approver
}

func newInvoice(number int, rng *rand.Rand) invoice {
	v := invoice{number, 1 + rng.IntN(100), fmt.Sprint("own-", number), rng.IntN(5) == 0}
	if rng.IntN(3) == 0 {
		v.account = fmt.Sprint("shared-", number/teamSize)
	}
	return v
}

func (v invoice) name() string { return fmt.Sprint("inv-", v.number) }

func (v invoice) proposal() api.Proposal {
	return api.Proposal{Action: "pay", Args: fmt.Appendf(nil,
		`{"invoice": %q, "account": %q, "team": "team-%d", "amount": {"currency": "GBP", "value": "%d"}}`,
		v.name(), v.account, v.number/teamSize, v.pounds)}
}

// clients propose and approve payments, and record every reply.
type clients struct {
	t            *testing.T
	bank         *bank
	replicas     []*replica
	agent, admin string // tokens
	slots        chan struct{}
	over         atomic.Bool // the faults have stopped
	// mayLoseCommits is true while the database may lose what it commits.
	mayLoseCommits atomic.Bool
	running        sync.WaitGroup

	mu       sync.Mutex
	told     map[string][]api.State // by intent
	approved map[string][]time.Time // by intent
	// resolved has the intents that an operator matched with a forgotten payment.
	resolved          map[string]bool
	replies, refusals int
}

// send starts two clients that race to pay an invoice, unless maxClients are already running.
func (c *clients) send(ctx context.Context, v invoice, after time.Duration) {
	for range 2 {
		select {
		case c.slots <- struct{}{}:
			c.running.Go(func() {
				defer func() { <-c.slots }()
				pause(ctx, after)
				c.pay(ctx, v)
			})
		default:
		}
	}
}

// pay proposes an invoice, and retries after any error. It usually continues until the payment is done or blocked.
func (c *clients) pay(ctx context.Context, v invoice) {
	for void := 0; void < maxIntents && ctx.Err() == nil; {
		doors := c.replicas[rand.N(len(c.replicas))].doors.Load()
		if doors == nil {
			pause(ctx, rand.N(spread))
			continue
		}
		d, err := client.Agent{URL: doors.Agent, Token: c.agent}.Propose(ctx, v.proposal(), client.Options{Wait: rand.N(time.Second)})
		c.note(d.Intent, err)
		switch {
		case err != nil:
			pause(ctx, rand.N(spread))
		case d.Status() == http.StatusOK:
			return
		case d.Decision == api.Blocked:
			c.blocked(d)
			return
		case d.Status() == http.StatusFailedDependency:
			void++
		case d.Intent != nil && d.Intent.State == api.AwaitingApproval:
			if c.review(ctx, client.Operator{URL: doors.Operator, Token: c.admin}, v, d.Intent) == api.Stopped {
				return
			}
		case c.over.Load(), rand.N(4) == 0: // the intent must close even though its client has left
			return
		default:
			pause(ctx, rand.N(time.Second))
		}
	}
}

func (c *clients) review(ctx context.Context, person client.Operator, v invoice, i *api.Intent) api.State {
	decide := person.Reject
	if !v.refused {
		decide = person.Approve
		c.noteApproval(i.ID)
		defer c.noteApproval(i.ID) // it may have taken effect at any time in between
	}
	reviewed, err := decide(ctx, i.ID, api.Opinion{Digest: i.Digest})
	c.note(&reviewed, err)
	return reviewed.State
}

func (c *clients) noteApproval(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.approved[id] = append(c.approved[id], time.Now())
}

func (c *clients) blocked(d api.Decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals++
	if !slices.ContainsFunc(d.Reasons, func(r api.Reason) bool { return r.Code == api.BudgetExhausted }) {
		c.t.Errorf("only the budget should block: %v", d.Reasons)
	}
}

func (c *clients) note(i *api.Intent, err error) {
	// A conflict means that the other client's review came first.
	expected := []int{http.StatusServiceUnavailable, http.StatusConflict}
	if c.mayLoseCommits.Load() {
		expected = append(expected, http.StatusNotFound)
	}
	if p, is := errors.AsType[*api.Problem](err); is && !slices.Contains(expected, p.Status) {
		c.t.Errorf("a valid request got %d: %v", p.Status, p)
	}
	if err != nil || i == nil {
		return
	}
	paid := c.bank.has(i.ID)
	c.mu.Lock()
	defer c.mu.Unlock()
	if i.State.Done() && !paid && !c.isResolved(*i) {
		c.t.Errorf("false state: a reply called %s %s before the ledger had it", i.ID, i.State)
	}
	c.replies++
	if !c.mayLoseCommits.Load() && !slices.Contains(c.told[i.ID], i.State) {
		c.told[i.ID] = append(c.told[i.ID], i.State)
	}
}

func (c *clients) isResolved(i api.Intent) bool { return i.State == api.Reported && c.resolved[i.ID] }
