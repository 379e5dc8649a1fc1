package torture

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

const (
	// sendsEnd is how long after a gate its request may still reach the bank: the connector's timeout, and a stall.
	sendsEnd = time.Second + 2*maxStall
	// forgottenPayments is the least number of payments by which a standby lags.
	forgottenPayments = 8
)

// loss is one period of history that the database lost.
type loss struct{ began, crashed, failedOver time.Time }

type losses []loss

// covers reports whether the record of a payment may be lost.
func (all losses) covers(e entry) bool {
	return slices.ContainsFunc(all, func(l loss) bool { return e.arrived.After(l.began) && e.arrived.Before(l.failedOver) })
}

// lastBefore is the time of the last loss before a payment was sent, or zero. No earlier approval counts.
func (all losses) lastBefore(e entry) (at time.Time) {
	for _, l := range all {
		if e.arrived.After(l.failedOver) {
			at = l.crashed
		}
	}
	return at
}

// failOver promotes a synchronous standby. No commit is lost, so sending must continue without an operator.
func (r *run) failOver(ctx context.Context) {
	standby := r.cluster.SynchronousStandby(r.t, r.cluster.Addr())
	r.awaitPayment(ctx, r.replicas[0])
	r.crashPrimary(ctx)
	r.promote(standby)
}

// failOverLosing promotes a standby that lacks some payments. Clients then propose those again.
func (r *run) failOverLosing(ctx context.Context) {
	// After a failure the next intent has another key, so a readback by key cannot find its payment if both are forgotten.
	r.bank.mu.Lock()
	r.bank.accepting = true
	r.bank.mu.Unlock()

	feed := pgtest.NewProxy(r.t, r.cluster.Addr())
	standby := r.cluster.Standby(r.t, feed.Addr())
	r.awaitPayment(ctx, r.replicas[0])
	r.mayLoseCommits.Store(true)
	l := loss{began: time.Now()}
	standby.CatchUp(r.t, r.cluster)
	feed.Close()
	cut := time.Now()
	r.eventually(ctx, "the standby lags", func(context.Context) error {
		if paid := len(r.bank.since(cut)); paid < forgottenPayments {
			return fmt.Errorf("by %d payments", paid)
		}
		return nil
	})
	l.crashed = r.crashPrimary(ctx)
	pause(ctx, sendsEnd)
	l.failedOver = time.Now()
	r.losses = append(r.losses, l)
	r.promote(standby)

	r.awaitHalt(ctx)
	r.proposeAgain(ctx, l)
	pause(ctx, sendsEnd)
	if sent := r.bank.since(l.failedOver); len(sent) > 0 {
		r.t.Errorf("paid after history was lost, with no resume: %+v", sent)
	}
	r.resume(ctx, r.replicas[0])
	for _, replica := range r.replicas {
		r.awaitPayment(ctx, replica)
	}
	r.mayLoseCommits.Store(false)
	r.awaitFound(ctx, l)
}

// crashPrimary crashes the primary during a send. Half the time its connections go silent instead of closing, as if its
// host had disappeared.
func (r *run) crashPrimary(ctx context.Context) (at time.Time) {
	silently := r.rng.IntN(2) == 0
	r.duringSend(ctx, func(*replica) {
		for _, replica := range r.replicas {
			if silently {
				replica.link.Silence()
			}
		}
		must(r.t, r.cluster.Crash())
	})
	return time.Now()
}

func (r *run) promote(standby *pgtest.Cluster) {
	for _, replica := range r.replicas { // so replicas may connect while it is still read-only
		replica.link.Redirect(standby.Addr())
	}
	standby.Promote(r.t)
	r.cluster = standby
}

func (r *run) awaitHalt(ctx context.Context) {
	for _, replica := range r.replicas {
		r.eventually(ctx, "all sending is halted", func(ctx context.Context) error {
			got, err := r.operatorAt(replica).Halts(ctx)
			if err == nil && !slices.ContainsFunc(got.Halts, func(h api.Halt) bool { return h.Connector == "*" }) {
				return fmt.Errorf("the halts are %v", got.Halts)
			}
			return err
		})
		r.awaitReadiness(ctx, replica, http.StatusServiceUnavailable)
	}
}

// paidDuring returns the load's invoices that were paid during a loss.
func (r *run) paidDuring(l loss) (all []invoice) {
	paid := r.bank.since(l.began)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, v := range r.invoices {
		if slices.ContainsFunc(paid, func(e entry) bool { return e.Invoice == v.name() && e.arrived.Before(l.failedOver) }) {
			all = append(all, v)
		}
	}
	return all
}

// proposeAgain makes clients propose the paid invoices again, as they would after a lost reply.
func (r *run) proposeAgain(ctx context.Context, l loss) {
	for _, v := range r.paidDuring(l) {
		r.running.Go(func() { r.pay(ctx, v) })
	}
}

// awaitFound proposes each invoice that was paid during a loss until Doorsill reports it paid or blocks it.
func (r *run) awaitFound(ctx context.Context, l loss) {
	agent := client.Agent{URL: r.replicas[0].doors.Load().Agent, Token: r.agent}
	open, before := r.paidDuring(l), len(r.resolved)
	answers := map[string]string{}
	known := func(v invoice) bool {
		d, err := agent.Propose(ctx, v.proposal(), client.Options{})
		r.note(d.Intent, err)
		answers[v.name()] = fmt.Sprintf("%s %v %+v %v", d.Decision, d.Reasons, d.Intent, err)
		return err == nil && (d.Status() == http.StatusOK || d.Decision == api.Blocked)
	}
	r.eventually(ctx, "every forgotten payment is found", func(ctx context.Context) error {
		r.actAsOperator(ctx)
		open = slices.DeleteFunc(open, known)
		if len(open) > 0 {
			return fmt.Errorf("%d are not, such as %s: %s", len(open), open[0].name(), answers[open[0].name()])
		}
		return nil
	})
	r.t.Logf("%d forgotten payments were found at the bank, and not sent again", len(r.resolved)-before)
	if len(r.resolved) == before {
		r.t.Error("no forgotten payment was found, so this run shows nothing")
	}
}

// actAsOperator does an operator's work after a loss: it reviews the intents that need approval again, and resolves the
// escalated ones that the ledger shows as paid.
func (r *run) actAsOperator(ctx context.Context) {
	ledger := r.bank.since(time.Time{})
	r.mu.Lock()
	invoices := slices.Clone(r.invoices)
	r.mu.Unlock()
	for _, i := range r.list(ctx, "open") {
		load := slices.IndexFunc(invoices, func(v invoice) bool { return v.name() == i.Summary })
		paid := slices.ContainsFunc(ledger, func(e entry) bool { return e.Invoice == i.Summary })
		switch {
		case i.State == api.AwaitingApproval:
			r.review(ctx, r.operator(), invoices[load], &i)
		case i.State == api.Escalated && paid:
			r.resolve(ctx, i.ID)
		}
	}
}

func (r *run) resolve(ctx context.Context, id string) {
	r.mu.Lock()
	r.resolved[id] = true
	r.mu.Unlock()
	i, err := r.operator().Intent(ctx, id)
	if err == nil {
		i, err = r.operator().Resolve(ctx, id, api.Resolution{Outcome: "applied", Note: "It is in the ledger.", Revision: i.Revision})
	}
	r.note(&i, err)
}
