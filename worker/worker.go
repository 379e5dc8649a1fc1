// Package worker carries out Doorsill's work orders in a process of your own,
// so that the server need hold no credential of the target.
//
// It acts only on an order that the server signed, for this worker and this
// claim, and whose deadline has not passed. It calls a [Handler] at most once
// for each, and a handler must make its call at most once too: only Doorsill
// may decide that a second one is safe.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/deadline"
)

// Handler makes the call that an order describes. Its ctx ends at the order's deadline, or when it returns.
//
// A net/http request that is made with ctx and has no response by then has its connection reset, so that the
// operating system cannot deliver it later. With any other client, call SetLinger(0) on the TCP connection.
type Handler func(ctx context.Context, order api.WorkOrder) Outcome

// Outcome says how far a call got. The zero Outcome is unanswered.
type Outcome struct {
	// Delivery is one of api's Delivery constants.
	Delivery string
	// Result is an answer, written as JSON: an object with ok and body. In an
	// unanswered outcome, it is the output that had come when the call was cut off.
	Result any
	// Detail says in a few words what happened. Agents read it.
	Detail     string
	RetryAfter time.Duration

	secrets *[]string // a pointer, so that outcomes can be compared
}

// WithSecrets is the outcome, with the credentials that its Result holds. The server judges
// Result as it is, and removes these from all that it shows or records.
func (o Outcome) WithSecrets(secrets ...string) Outcome {
	o.secrets = &secrets
	return o
}

// Answered is the outcome of a call that got a whole answer, good or bad.
func Answered(ok bool, body any) Outcome {
	return Outcome{Delivery: api.DeliveryAnswered, Result: map[string]any{"ok": ok, "body": body}}
}

// NotSent is the outcome of a call of which no byte left. Doorsill will try
// again, so when in any doubt, say [Unanswered].
func NotSent(detail string) Outcome { return Outcome{Delivery: api.DeliveryNotSent, Detail: detail} }

// Unanswered is the outcome of a call on which the target may have acted, or may yet.
func Unanswered(detail string) Outcome {
	return Outcome{Delivery: api.DeliveryUnanswered, Detail: detail}
}

// Worker is one workload at the worker door.
type Worker struct {
	Door client.Worker
	// ID is the one that it was enrolled under, such as workload:payer.
	ID string
	// Keys are the server's public keys, as doorsill keys list prints them.
	Keys []string
	// Connectors narrows it to some of those that it is enrolled for. It may be nil.
	Connectors []string
	// Effect makes the calls that change something, and Read those that do not. Either may be nil.
	Effect, Read Handler
	// Concurrency is how many orders of each kind it carries out at once. Zero is one.
	Concurrency int
	// Log is slog.Default if it is nil.
	Log *slog.Logger
}

const (
	claimWait = 20 * time.Second
	pause     = time.Second
	// reportFor is how long an outcome is offered to a server that is away. Even a late one is evidence.
	reportFor = 2 * time.Minute
	// partingFor is how long a worker that is stopping offers it.
	partingFor = 5 * time.Second
)

// Run works until ctx ends, and then finishes the orders that it holds. It
// outlasts a server that is away, and fails only if it is set up wrongly or its
// token is refused.
func (w Worker) Run(ctx context.Context) error {
	if w.ID == "" || len(w.Keys) == 0 || w.Effect == nil && w.Read == nil {
		return errors.New("a worker needs its id, the server's public key and a handler")
	}
	for _, key := range w.Keys {
		if _, err := publicKey(key); err != nil {
			return err
		}
	}
	w.Log = cmp.Or(w.Log, slog.Default())
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var loops sync.WaitGroup
	for kind, handle := range map[string]Handler{api.EffectOrder: w.Effect, api.ReadOrder: w.Read} {
		for n := 0; handle != nil && n < max(w.Concurrency, 1); n++ {
			loops.Go(func() { fail(w.loop(running, kind, handle)) })
		}
	}
	loops.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(running)
}

func (w Worker) loop(ctx context.Context, kind string, handle Handler) error {
	for ctx.Err() == nil {
		expect := Expect{Keys: w.Keys, Audience: w.ID, Kind: kind, Nonce: rand.Text()}
		claimed := time.Now()
		lease, err := w.claim(ctx, expect)
		switch {
		case refused(err):
			return err
		case err != nil && ctx.Err() == nil:
			w.Log.Warn("no order could be claimed", "error", err)
			sleep(ctx, pause)
		case err == nil && lease != nil:
			if err := w.carry(ctx, *lease, claimed, expect, handle); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w Worker) claim(ctx context.Context, expect Expect) (*api.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, claimWait+reportFor) // in case the connection dies in silence
	defer cancel()
	return w.Door.Claim(ctx, api.Claim{Kind: expect.Kind, Connectors: w.Connectors, Nonce: expect.Nonce, Audience: w.ID, Keys: w.Keys}, claimWait)
}

// carry fails on an order that is not genuine. Going on would put intent after
// intent in doubt, since each claim passes a gate.
func (w Worker) carry(ctx context.Context, lease api.Lease, claimed time.Time, expect Expect, handle Handler) error {
	order, err := Verify(lease, expect, time.Now())
	outcome := NotSent(tooLate)
	if err == nil {
		outcome = w.call(ctx, order, expiry(lease, order, claimed), handle)
	} else if !errors.Is(err, ErrExpired) {
		return fmt.Errorf("nothing was done for %s: %w", lease.Lease, err)
	}
	report := api.Outcome{
		Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: cmp.Or(outcome.Delivery, api.DeliveryUnanswered),
		Detail: fmt.Sprintf("%.1000s", outcome.Detail), RetryAfter: api.Duration(outcome.RetryAfter), Secrets: *cmp.Or(outcome.secrets, new([]string)),
	}
	if outcome.Result != nil {
		report.Result, _ = json.Marshal(outcome.Result) // without one, the door refuses the report
	}
	err = w.report(ctx, report)
	if refused(err) && (report.Delivery == api.DeliveryAnswered || report.Result != nil) {
		report.Delivery, report.Result, report.Detail = api.DeliveryUnanswered, nil, "the server did not take the target's answer"
		err = errors.Join(err, w.report(ctx, report))
	}
	if err != nil {
		w.Log.Error("an outcome could not be reported", "lease", lease.Lease, "error", err)
	}
	return nil
}

const tooLate = "the order reached the worker after its deadline"

// expiry is the first of an order's two deadlines. The lease's holds even if this machine's clock is behind the database's.
func expiry(lease api.Lease, order api.WorkOrder, claimed time.Time) time.Time {
	expires := claimed.Add(time.Duration(lease.ExpiresIn))
	if lease.ExpiresIn > 0 && expires.Before(order.NotAfter) {
		return expires
	}
	return order.NotAfter
}

// call is not cut short by a stop, which would only make doubt.
func (w Worker) call(ctx context.Context, order api.WorkOrder, until time.Time, handle Handler) (outcome Outcome) {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), until)
	defer cancel()
	if deadline.Err(ctx) != nil {
		return NotSent(tooLate)
	}
	ctx, stop := deadline.WithWallClock(ctx)
	defer stop()
	defer func() {
		if p := recover(); p != nil {
			w.Log.Error("the handler panicked", "intent", order.Intent, "panic", p)
			outcome = Unanswered("the worker failed")
		}
	}()
	return handle(deadline.GuardHTTP(ctx, ctx), order)
}

func (w Worker) report(running context.Context, report api.Outcome) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(running), reportFor)
	defer cancel()
	defer context.AfterFunc(running, func() { time.AfterFunc(partingFor, cancel) })()
	for {
		if _, err := w.Door.Report(ctx, report); err == nil || refused(err) || ctx.Err() != nil {
			return err
		}
		sleep(ctx, pause)
	}
}

// refused reports whether asking again would get the same answer.
func refused(err error) bool {
	problem, is := errors.AsType[*api.Problem](err)
	return is && problem.Status < http.StatusInternalServerError && problem.Status != http.StatusTooManyRequests && problem.Status != http.StatusRequestTimeout
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
