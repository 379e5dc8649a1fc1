package worker_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/deadline/losstest"
	"github.com/doorsill/doorsill/worker"
)

func TestAHandlersRequestDoesNotOutliveItsOrder(t *testing.T) {
	losstest.NeedLinux(t)
	s, network := newSite(t, "1m"), losstest.Listen(t)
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
	post(t.Context()) // which is the one effect
	s.ends(id, api.Escalated)
}
