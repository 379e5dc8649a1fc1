package main

import (
	"log/slog"
	"os"

	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/doorsill/doorsill/client"
)

const taskQueue = "trips"

// workerOf is the variable that makes this program a worker, of the Temporal at that address.
const workerOf = "SAGA_WORKER_OF"

func dial(address string) (sdk.Client, error) {
	return sdk.Dial(sdk.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

// work runs a Temporal worker. It keeps nothing of its own, so any other can take over.
func work(address string) error {
	c, err := dial(address)
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, taskQueue, worker.Options{StickyScheduleToStartTimeout: beat})
	w.RegisterWorkflow(Trip)
	w.RegisterActivity(&Boundary{client.Agent{URL: os.Getenv("AGENT_DOOR"), Token: os.Getenv("AGENT_TOKEN")}})
	return w.Run(worker.InterruptCh())
}
