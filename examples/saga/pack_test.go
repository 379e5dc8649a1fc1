package main

import (
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// The pack's own tests have no Temporal worker. Here a real one decodes the pack's payloads. It also blocks in a
// workflow task, which keeps the signal out of the history for a while.
func TestThePackServesARealWorker(t *testing.T) {
	runDemo(t, func(s *demo) error {
		c := Must(dial(s.temporal))(t)
		defer c.Close()
		busy, free := make(chan struct{}), make(chan struct{})
		w := worker.New(c, "sums", worker.Options{DeadlockDetectionTimeout: Patience})
		w.RegisterWorkflowWithOptions(func(ctx workflow.Context, first uint64) (uint64, error) {
			select { // a workflow task that is under way
			case busy <- struct{}{}:
				<-free
			case <-free:
			}
			var second uint64
			workflow.GetSignalChannel(ctx, "add").Receive(ctx, &second)
			return first + second, nil
		}, workflow.RegisterOptions{Name: "Sum"})
		Check(t, w.Start())
		defer w.Stop()
		release := sync.OnceFunc(func() { close(free) })
		defer release()

		propose := func(verb, args string, wait time.Duration) api.Decision {
			return Must(s.planner.Propose(s.ctx, api.Proposal{Action: "temporal.workflow." + verb, Args: []byte(args)}, client.Options{Wait: wait}))(t)
		}
		Want(t, "200 verified", Outcome(propose("start", `{"workflow_id":"sum","workflow_type":"Sum","task_queue":"sums","input":[18446744073709551613]}`, Patience)))
		Receive(t, busy)
		const add = `{"workflow_id":"sum","signal_name":"add","input":[2]}`
		signal := *propose("signal", add, 0).Intent
		for signal.State == api.Queued || signal.State == api.Sending {
			signal = Must(s.planner.Intent(s.ctx, signal.ID, 20*time.Millisecond))(t)
		}
		Want(t, "verifying", Must(s.planner.Reconcile(s.ctx, signal.ID))(t).State)
		release()
		var sum uint64
		Check(t, c.GetWorkflow(s.ctx, "sum", "").Get(s.ctx, &sum))
		Want(t, "18446744073709551615 200 verified", sum, Outcome(propose("signal", add, Patience)))
		return nil
	})
}
