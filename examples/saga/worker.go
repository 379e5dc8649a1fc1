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

// workerEnv names the environment variable that makes this program run as a worker. Its value is Temporal's address.
const workerEnv = "SAGA_WORKER_OF"

func dial(address string) (sdk.Client, error) {
	return sdk.Dial(sdk.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

// work runs a Temporal worker. The worker keeps no state, so any other can take over.
func work(address string) error {
	c, err := dial(address)
	if err != nil {
		return err
	}
	defer c.Close()
	w := worker.New(c, taskQueue, worker.Options{StickyScheduleToStartTimeout: heartbeatInterval})
	w.RegisterWorkflow(Trip)
	w.RegisterActivity(&Boundary{client.Agent{URL: os.Getenv("AGENT_DOOR"), Token: os.Getenv("AGENT_TOKEN")}})
	return w.Run(worker.InterruptCh())
}
