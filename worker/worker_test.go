package worker_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/worker"
)

func TestHandlerReceivesTheSignedOrderNotTheCopy(t *testing.T) {
	s := newFixture(t, "1m")
	s.onLease(func(l *api.Lease) { l.WorkOrder.Request = []byte(`{"pay":"me"}`) })
	s.worker.Effect = func(ctx context.Context, order api.WorkOrder) worker.Outcome {
		if deadline, _ := ctx.Deadline(); string(order.Request) != `{"pay":"everyone"}` || deadline.IsZero() || deadline.After(order.NotAfter) {
			t.Errorf("the handler got %s, until %s", order.Request, deadline)
		}
		return s.pay(ctx, order)
	}
	s.run()
	s.wantStateAfterOneEffect(s.propose(), api.Reported)
}

func TestForgedOrderStopsTheWorkerAndIsNotExecuted(t *testing.T) {
	foreign := signing.Keys(nil).Rotated()
	for name, c := range map[string]struct {
		modify func(*api.Lease)
		want   string
	}{
		"bad signature": {want: "signature", modify: func(l *api.Lease) {
			l.WorkOrder.Request = []byte(`{"pay":"me"}`)
			parts := strings.Split(l.Signature, ".")
			parts[1] = base64.RawURLEncoding.EncodeToString(canon.Bytes(l.WorkOrder))
			l.Signature, l.WorkOrderHash = strings.Join(parts, "."), canon.Digest("work-order", l.WorkOrder)
		}},
		"foreign key":  {want: "was not given", modify: func(l *api.Lease) { l.Signature = must(foreign.SignOrder(canon.Bytes(l.WorkOrder))) }},
		"altered hash": {want: "hash", modify: func(l *api.Lease) { l.WorkOrderHash += "0" }},
		"other audience": {want: "is for workload:other", modify: func(l *api.Lease) {
			l.WorkOrder.Audience = "workload:other"
			l.Signature, l.WorkOrderHash = must(foreign.SignOrder(canon.Bytes(l.WorkOrder))), canon.Digest("work-order", l.WorkOrder)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, "1m")
			s.onLease(c.modify)
			if name == "other audience" {
				s.worker.Keys = append(s.worker.Keys, foreign.Public()...)
			}
			s.propose()
			if err := <-s.run(); err == nil || !strings.Contains(err.Error(), c.want) || s.effects.Load() != 0 {
				t.Errorf("%d effects, and the error %v", s.effects.Load(), err)
			}
		})
	}
}

func TestMisconfiguredWorkerGetsNoLease(t *testing.T) {
	for want, misconfigure := range map[string]func(*worker.Worker){
		`not of "workload:other"`:   func(w *worker.Worker) { w.ID = "workload:other" },
		"this worker was not given": func(w *worker.Worker) { w.Keys = signing.Keys(nil).Rotated().Public() },
		`not for "other"`:           func(w *worker.Worker) { w.Connectors = []string{"other"} },
	} {
		t.Run(want, func(t *testing.T) {
			s := newFixture(t, "1m")
			misconfigure(&s.worker)
			s.onLease(func(*api.Lease) { t.Errorf("%s: the worker was given a lease", want) })
			s.propose()
			if err := <-s.run(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("the error is %v, want %s", err, want)
			}
		})
	}
}

func TestReplayedOrderIsNotExecutedAgain(t *testing.T) {
	s := newFixture(t, "1m")
	var claims int
	var first api.Lease
	s.onLease(func(l *api.Lease) { first = *l })
	door := s.worker.Door.HTTP.Transport
	s.worker.Door.HTTP.Transport = transport(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/claims") {
			claims++
			if claims > 1 {
				replay := httptest.NewRecorder()
				replay.Header().Set("Content-Type", "application/json")
				err := json.NewEncoder(replay).Encode(first)
				return replay.Result(), err
			}
		}
		return door.RoundTrip(r)
	})
	id := s.propose()
	if err := <-s.run(); err == nil || !strings.Contains(err.Error(), "another claim") {
		t.Error(err)
	}
	s.wantStateAfterOneEffect(id, api.Reported)
}

func TestOrderPastItsDeadlineIsReportedNotSent(t *testing.T) {
	s := newFixture(t, "100ms")
	s.onLease(func(l *api.Lease) { <-time.After(time.Until(l.WorkOrder.NotAfter)) })
	reports := make(chan api.Outcome, 1)
	door := s.worker.Door.HTTP.Transport
	s.worker.Door.HTTP.Transport = transport(func(r *http.Request) (*http.Response, error) {
		var report api.Outcome
		if json.NewDecoder(must(r.GetBody())).Decode(&report) == nil {
			reports <- report
		}
		return door.RoundTrip(r)
	})
	s.propose()
	s.run()
	if report := <-reports; report.Delivery != api.DeliveryNotSent || s.effects.Load() != 0 {
		t.Errorf("%d effects, and the report %+v", s.effects.Load(), report)
	}
}

func TestPanicOrInvalidOutcomeEscalatesTheIntent(t *testing.T) {
	for name, outcome := range map[string]func() worker.Outcome{
		"a panic":              func() worker.Outcome { panic("after the effect") },
		"the zero outcome":     func() worker.Outcome { return worker.Outcome{} },
		"an answer without ok": func() worker.Outcome { return worker.Outcome{Delivery: api.DeliveryAnswered, Result: "paid"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, "1h") // so that only a report can end the wait
			s.worker.Effect = func(context.Context, api.WorkOrder) worker.Outcome { s.effects.Add(1); return outcome() }
			s.run()
			s.wantStateAfterOneEffect(s.propose(), api.Escalated)
		})
	}
}

func TestReportIsRetriedAcrossAServerRestart(t *testing.T) {
	s := newFixture(t, "1m")
	missed := make(chan struct{})
	miss := sync.OnceFunc(func() { close(missed) })
	s.worker.Door.HTTP = &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		response, err := http.DefaultTransport.RoundTrip(r)
		if err != nil {
			miss()
		}
		return response, err
	})}
	first := s.Server
	s.worker.Effect = func(ctx context.Context, order api.WorkOrder) worker.Outcome {
		_ = first.Stop(ctx)
		return s.pay(ctx, order)
	}
	id := s.propose()
	s.run()
	<-missed
	s.start()
	s.wantStateAfterOneEffect(id, api.Reported)
}

func TestRefusedTokenStopsTheWorker(t *testing.T) {
	s := newFixture(t, "1m")
	s.worker.Door.Token = s.agent.Token
	if problem, is := errors.AsType[*api.Problem](<-s.run()); !is || problem.Status != http.StatusUnauthorized {
		t.Error(problem)
	}
}
