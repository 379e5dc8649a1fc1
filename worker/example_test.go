package worker_test

import (
	"bytes"
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/worker"
)

// A worker for an external connector, which posts each order to a bank.
func Example() {
	pay := func(ctx context.Context, order api.WorkOrder) worker.Outcome {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, os.Getenv("BANK_URL")+"/payments", bytes.NewReader(order.Request))
		if err != nil {
			return worker.NotSent("the request could not be made")
		}
		request.Header.Set("Authorization", "Bearer "+os.Getenv("BANK_TOKEN"))
		// Use the transport directly. An http.Client would follow a redirect, which would be a second call.
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			return worker.Unanswered("no answer came from the bank")
		}
		defer response.Body.Close()
		return worker.Answered(response.StatusCode == http.StatusCreated, map[string]int{"status": response.StatusCode})
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	w := worker.Worker{
		Door:   client.Worker{URL: "http://127.0.0.1:7412", Token: os.Getenv("DOORSILL_TOKEN")},
		ID:     "workload:payer",
		Keys:   []string{os.Getenv("DOORSILL_KEY")},
		Effect: pay,
	}
	if err := w.Run(ctx); err != nil {
		log.Print(err)
	}
}
