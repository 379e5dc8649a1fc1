package torture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

const (
	// recoveryTimeout limits the wait for work to continue after a fault. It is far longer than the store's timeouts
	// together.
	recoveryTimeout = 90 * time.Second
	// loadEvery is the time between two new invoices.
	loadEvery = 150 * time.Millisecond
	// firstProbe is the first invoice number of the test's own payments, which keeps them apart from the load's.
	firstProbe = 1_000_000
)

// underLoad causes a fault repeatedly while invoices keep coming. After each fault, every replica must be able to pay.
func (r *run) underLoad(ctx context.Context, fault func(*run, context.Context)) {
	head, err := r.operator().Checkpoint(ctx)
	must(r.t, err)
	r.kept = head.Checkpoint
	loading, stop := context.WithCancel(ctx)
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	rng := rand.New(rand.NewPCG(r.rng.Uint64(), 3))
	load.Go(func() {
		for pause(loading, loadEvery) {
			r.mu.Lock()
			v := newInvoice(len(r.invoices), rng)
			if len(r.slots) < maxClients {
				r.invoices = append(r.invoices, v)
				r.send(ctx, v, 0)
			}
			r.mu.Unlock()
		}
	})
	var longest time.Duration
	for n := 0; n < *faults && !r.t.Failed(); n++ {
		began := time.Now()
		fault(r, ctx)
		for _, replica := range r.replicas {
			r.awaitReadiness(ctx, replica, http.StatusOK)
			r.awaitPayment(ctx, replica)
		}
		longest = max(longest, time.Since(began))
	}
	r.t.Logf("%d faults, of which the longest took %s until every replica paid again", *faults, longest.Round(time.Second))
}

// silence makes one replica's database connections stop answering during a send, and then silences a connection in the
// middle of a write.
func (r *run) silence(ctx context.Context) {
	r.duringSend(ctx, func(sender *replica) { sender.link.Silence() })
	victim := r.replicas[r.rng.IntN(len(r.replicas))]
	keep := r.rng.IntN(1500)
	silenced := victim.link.SilenceNext(keep, func(data []byte) bool { return len(data) > keep && bytes.Contains(data, []byte("inv-")) })
	select {
	case <-silenced:
	case <-time.After(recoveryTimeout):
		r.t.Fatal("the replica wrote nothing that could be cut short")
	}
}

// partition cuts a replica off from the database. Meanwhile the others must halt, resume and pay.
func (r *run) partition(ctx context.Context) {
	var victim *replica
	var heal func()
	r.duringSend(ctx, func(sender *replica) { victim, heal = sender, sender.link.Partition() })
	other := r.replicas[0]
	if other == victim {
		other = r.replicas[1]
	}
	r.eventually(ctx, "another replica halts", func(ctx context.Context) error {
		_, err := r.operatorAt(other).Halt(ctx, api.HaltRequest{Note: "a replica is cut off"})
		return err
	})
	r.resume(ctx, other)
	r.awaitPayment(ctx, other)
	r.awaitReadiness(ctx, victim, http.StatusServiceUnavailable)
	heal()
}

// duringSend causes a fault while the bank holds a request, whose sender then has an outcome to record.
func (r *run) duringSend(ctx context.Context, fault func(sender *replica)) {
	select {
	case c := <-r.bank.caught:
		defer close(c.released)
		fault(r.replicas[c.replica])
	case <-time.After(recoveryTimeout):
		r.t.Fatal("no request reached the bank")
	case <-ctx.Done():
		r.t.Fatal(ctx.Err())
	}
}

func (r *run) resume(ctx context.Context, at *replica) {
	r.eventually(ctx, "sending is resumed", func(ctx context.Context) error {
		_, err := r.operatorAt(at).Resume(ctx, api.HaltRequest{})
		return err
	})
}

// awaitPayment proposes new payments at one replica until one is verified.
func (r *run) awaitPayment(ctx context.Context, at *replica) {
	agent := client.Agent{URL: at.doors.Load().Agent, Token: r.agent}
	r.eventually(ctx, "a new payment is verified", func(ctx context.Context) error {
		r.probes++
		v := invoice{number: firstProbe + r.probes, pounds: 1, account: fmt.Sprint("probe-", r.probes)}
		d, err := agent.Propose(ctx, v.proposal(), client.Options{Wait: 5 * time.Second})
		r.note(d.Intent, err)
		if err == nil && d.Status() != http.StatusOK {
			return fmt.Errorf("%s %v: %+v", d.Decision, d.Reasons, d.Intent)
		}
		return err
	})
}

func (r *run) awaitReadiness(ctx context.Context, at *replica, want int) {
	r.eventually(ctx, fmt.Sprint("/readyz gives ", want), func(ctx context.Context) error {
		if got := at.readiness(ctx); got != want {
			return fmt.Errorf("it gives %d", got)
		}
		return nil
	})
}

// eventually retries until try succeeds, and fails the test after recoveryTimeout.
func (r *run) eventually(ctx context.Context, what string, try func(context.Context) error) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	var before error
	for {
		err := try(ctx)
		if err == nil {
			return
		}
		if !pause(ctx, 200*time.Millisecond) {
			r.t.Fatalf("after %s it is not true that %s: %v", recoveryTimeout, what, errors.Join(before, err))
		}
		before = err
	}
}
