package worker_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/testkit/losstest"
	"github.com/doorsill/doorsill/worker"
)

// The lease's expires_in applies even though, by this machine's clock, not_after is a minute away.
func TestExpiredLeaseIsNotExecuted(t *testing.T) {
	s := newFixture(t, "1m")
	s.onLease(func(l *api.Lease) { l.ExpiresIn = 1 })
	id := s.propose()
	s.run()
	if i := must(s.agent.Intent(t.Context(), id, time.Minute)); i.State != api.Failed || s.effects.Load() != 0 {
		t.Errorf("intent is %s after %d effects, want failed after none", i.State, s.effects.Load())
	}
}

func TestAbandonedRequestIsNotDeliveredLater(t *testing.T) {
	losstest.NeedLinux(t)
	s, network := newFixture(t, "1m"), losstest.Listen(t)
	pay := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { s.effects.Add(1) })
	bank := &httptest.Server{Listener: network, Config: &http.Server{Handler: pay}}
	bank.Start()
	defer bank.Close()
	post := func(ctx context.Context) {
		response, err := bank.Client().Do(must(http.NewRequestWithContext(ctx, http.MethodPost, bank.URL, strings.NewReader("{}"))))
		if err == nil {
			_ = response.Body.Close()
		}
	}
	giveUp, gaveUp := context.WithCancel(t.Context())
	defer gaveUp()
	returned := make(chan struct{})
	s.worker.Effect = func(ctx context.Context, _ api.WorkOrder) worker.Outcome {
		defer close(returned)
		ctx, cancel := context.WithCancel(ctx)
		context.AfterFunc(giveUp, cancel)
		post(ctx)
		return worker.Unanswered("no answer came")
	}
	network.Drop(true)
	s.run()
	id := s.propose()
	network.AwaitRetransmission(t)
	gaveUp()
	<-returned
	network.Drop(false)
	network.AwaitNothingInFlight(t)
	post(t.Context()) // this must be the only effect
	s.wantStateAfterOneEffect(id, api.Escalated)
}
