// Package worker executes Doorsill's work orders in your own process, so that the server does not need the target's
// credentials. Start with [Worker.Run].
//
// A worker acts only on an order that the server signed for this worker and this claim, and whose deadline has not
// passed. It calls a [Handler] at most once for each order. The handler must not retry its call either: only Doorsill
// can decide that a second call is safe.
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

// Handler makes the call that an order describes. Its ctx ends at the order's deadline, or when the handler returns.
//
// If a net/http request made with ctx has no response by then, its connection is reset, so that the operating system
// cannot deliver the request later. With any other client, call SetLinger(0) on the TCP connection.
type Handler func(ctx context.Context, order api.WorkOrder) Outcome

// Outcome says how far a call got. The zero Outcome is unanswered.
type Outcome struct {
	// Delivery is [api.DeliveryNotSent], [api.DeliveryUnanswered] or [api.DeliveryAnswered].
	Delivery string
	// Result is the target's response. It must encode as a JSON object with ok and body. In an unanswered outcome, it
	// is the output received before the call was cut off.
	Result any
	// Detail is a short description of what happened. Agents can read it.
	Detail     string
	RetryAfter time.Duration

	secrets *[]string // a pointer, so that outcomes can be compared
}

// WithSecrets returns the outcome with a list of the credentials that appear in its Result. The server evaluates the
// unmodified Result, and redacts these from everything that it shows or records.
func (o Outcome) WithSecrets(secrets ...string) Outcome {
	o.secrets = &secrets
	return o
}

// Answered returns the outcome of a call that got a complete response, whether success or failure.
func Answered(ok bool, body any) Outcome {
	return Outcome{Delivery: api.DeliveryAnswered, Result: map[string]any{"ok": ok, "body": body}}
}

// NotSent returns the outcome of a call of which no byte was sent. Doorsill will retry the call, so use [Unanswered]
// unless you are certain.
func NotSent(detail string) Outcome { return Outcome{Delivery: api.DeliveryNotSent, Detail: detail} }

// Unanswered returns the outcome of a call on which the target may have acted, or may still act.
func Unanswered(detail string) Outcome {
	return Outcome{Delivery: api.DeliveryUnanswered, Detail: detail}
}

// Worker claims work orders from the worker door, executes them and reports their outcomes.
type Worker struct {
	Door client.Worker
	// ID is the id under which the worker was enrolled, such as workload:payer.
	ID string
	// Keys are the server's public keys, as printed by `doorsill keys list`.
	Keys []string
	// Connectors limits the worker to some of the connectors that it is enrolled for. It may be nil.
	Connectors []string
	// Effect handles orders that change something, and Read handles those that do not. One of them may be nil.
	Effect, Read Handler
	// Concurrency is how many orders of each kind run at once. The default is 1.
	Concurrency int
	// Log defaults to slog.Default.
	Log *slog.Logger
}

const (
	claimWait  = 20 * time.Second
	retryDelay = time.Second
	// reportTimeout is how long a report is retried while the server is unavailable. Even a late report is useful
	// evidence.
	reportTimeout = 2 * time.Minute
	// shutdownReportTimeout is how long a report is retried once the worker is stopping.
	shutdownReportTimeout = 5 * time.Second
)

// Run executes orders until ctx ends, and then finishes the orders that it has already claimed. It retries while the
// server is unavailable. It returns an error only if the worker is misconfigured, its token is refused or an order
// fails verification.
func (w Worker) Run(ctx context.Context) error {
	if w.ID == "" || len(w.Keys) == 0 || w.Effect == nil && w.Read == nil {
		return errors.New("a worker needs its id, the server's public key and a handler")
	}
	for _, key := range w.Keys {
		if _, err := parsePublicKey(key); err != nil {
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
		case isPermanent(err):
			return err
		case err != nil && ctx.Err() == nil:
			w.Log.Warn("could not claim a work order", "error", err)
			deadline.Sleep(ctx, retryDelay)
		case err == nil && lease != nil:
			if err := w.execute(ctx, *lease, claimed, expect, handle); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w Worker) claim(ctx context.Context, expect Expect) (*api.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, claimWait+reportTimeout) // in case the connection is lost without an error
	defer cancel()
	return w.Door.Claim(ctx, api.Claim{Kind: expect.Kind, Connectors: w.Connectors, Nonce: expect.Nonce, Audience: w.ID, Keys: w.Keys}, claimWait)
}

// execute verifies a lease, runs its order and reports the outcome. It returns an error, which stops the worker, if the
// order is not authentic. Each claim passes an intent through the gate, so continuing would leave one intent after
// another in doubt.
func (w Worker) execute(ctx context.Context, lease api.Lease, claimed time.Time, expect Expect, handle Handler) error {
	order, err := Verify(lease, expect, time.Now())
	outcome := NotSent(tooLate)
	if err == nil {
		outcome = w.call(ctx, order, expiry(lease, order, claimed), handle)
	} else if !errors.Is(err, ErrExpired) {
		return fmt.Errorf("nothing was done for %s: %w", lease.Lease, err)
	}
	report := api.Outcome{
		Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: cmp.Or(outcome.Delivery, api.DeliveryUnanswered),
		Detail: fmt.Sprintf("%.1000s", outcome.Detail), RetryAfter: api.Duration(outcome.RetryAfter),
		Secrets: *cmp.Or(outcome.secrets, new([]string)),
	}
	if outcome.Result != nil {
		report.Result, _ = json.Marshal(outcome.Result) // if this fails, the door refuses the report, which is handled below
	}
	err = w.report(ctx, report)
	// If the server refuses the result, report the call as unanswered, so that the intent does not wait for its lease to expire.
	if isPermanent(err) && (report.Delivery == api.DeliveryAnswered || report.Result != nil) {
		report.Delivery, report.Result, report.Detail = api.DeliveryUnanswered, nil, "the server refused the worker's report of the target's response"
		err = errors.Join(err, w.report(ctx, report))
	}
	if err != nil {
		w.Log.Error("could not report an outcome", "lease", lease.Lease, "error", err)
	}
	return nil
}

const tooLate = "the order reached the worker after its deadline"

// expiry returns the earlier of an order's two deadlines. The lease's deadline is relative, so it is correct even if
// this machine's clock is behind the database's.
func expiry(lease api.Lease, order api.WorkOrder, claimed time.Time) time.Time {
	expires := claimed.Add(time.Duration(lease.ExpiresIn))
	if lease.ExpiresIn > 0 && expires.Before(order.NotAfter) {
		return expires
	}
	return order.NotAfter
}

// call runs the handler until the order's deadline. Stopping the worker does not cancel it, because that would leave
// the outcome unknown.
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

// report sends an outcome, and retries until the server accepts or refuses it or the time runs out.
func (w Worker) report(running context.Context, report api.Outcome) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(running), reportTimeout)
	defer cancel()
	stop := context.AfterFunc(running, func() { time.AfterFunc(shutdownReportTimeout, cancel) })
	defer stop()
	for {
		_, err := w.Door.Report(ctx, report)
		if err == nil || isPermanent(err) || ctx.Err() != nil {
			return err
		}
		deadline.Sleep(ctx, retryDelay)
	}
}

// isPermanent reports whether a retry would get the same error.
func isPermanent(err error) bool {
	problem, is := errors.AsType[*api.Problem](err)
	return is && problem.Status < http.StatusInternalServerError &&
		problem.Status != http.StatusTooManyRequests && problem.Status != http.StatusRequestTimeout
}
