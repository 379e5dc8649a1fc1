package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

const trip = "lisbon"

// demo acts as the agent that asks for the trip, and starts and kills the workers.
type demo struct {
	ctx      context.Context
	out      io.Writer
	agency   *agency
	temporal string

	planner, booker client.Agent
	worker          *exec.Cmd
	output          *bufio.Scanner
}

func (d *demo) printf(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }

// grant lets the planner run workflows, and the workers act on trips.
func (d *demo) grant(admin client.Operator, door string) error {
	issue := func(agent, actions string) (client.Agent, error) {
		made, err := admin.IssueGrant(d.ctx, api.NewGrant{
			TTL: api.Duration(time.Hour), Terms: api.Terms{Requestor: "person:traveller", Agent: agent, Actions: []string{actions}},
		})
		return client.Agent{URL: door, Token: made.Token}, err
	}
	var err error
	d.planner, err = issue("agent:planner", "temporal.*")
	if err == nil {
		d.booker, err = issue("agent:booker", "trip.*")
	}
	return err
}

func (d *demo) run() error {
	for _, step := range []func() error{
		d.startWorkflow,
		d.startWorker,
		func() error { return d.replaceWorker("trip.book hotel") },
		func() error { return d.replaceWorker("undo trip.book hotel") },
		d.awaitWorkflow,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) startWorkflow() error {
	args := fmt.Appendf(nil, `{"workflow_id": %q, "workflow_type": "Trip", "task_queue": %q, "input": [%[1]q]}`, trip, taskQueue)
	decision, err := d.planner.Propose(d.ctx, api.Proposal{Action: "temporal.workflow.start", Args: args}, client.Options{Wait: time.Minute})
	if err != nil || decision.Intent == nil || !decision.Intent.State.Done() {
		return errors.Join(fmt.Errorf("the workflow did not start: %v", decision.Reasons), err)
	}
	d.printf("%s: %s.", decision.Intent.Summary, decision.Intent.State)
	return nil
}

// startWorker starts a Temporal worker in its own process.
func (d *demo) startWorker() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	worker := exec.CommandContext(d.ctx, self)
	worker.Env, worker.Stderr = []string{workerEnv + "=" + d.temporal, "AGENT_DOOR=" + d.booker.URL, "AGENT_TOKEN=" + d.booker.Token}, os.Stderr
	stdout, err := worker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	d.worker, d.output = worker, bufio.NewScanner(stdout)
	d.printf("A worker starts, as process %d.", worker.Process.Pid)
	return nil
}

// replaceWorker kills the worker while the agency is delaying its reply to a step. It lets the agency reply once a new
// worker has retried that step.
func (d *demo) replaceWorker(step string) error {
	if err := d.awaitOutput(step + ", try"); err != nil {
		return err
	}
	if err := receive(d.ctx, d.agency.holding); err != nil {
		return err
	}
	status := d.kill()
	d.printf("The agency has done that, and has not answered. The worker is killed: %v.", status)
	if err := d.startWorker(); err != nil {
		return err
	}
	if err := d.awaitOutput(step + ", try"); err != nil {
		return err
	}
	d.printf("That is the same intent, so nothing is sent again. The agency answers.")
	return send(d.ctx, d.agency.release)
}

func (d *demo) awaitWorkflow() error {
	if err := d.awaitOutput("undo trip.book flight: "); err != nil {
		return err
	}
	c, err := dial(d.temporal)
	if err != nil {
		return err
	}
	defer c.Close()
	err = c.GetWorkflow(d.ctx, trip, "").Get(d.ctx, nil)
	cause, failed := errors.AsType[*temporal.ApplicationError](err)
	if !failed {
		return errors.Join(errors.New("the workflow did not end with its refusal"), err)
	}
	d.printf("The workflow ends: %s\n\nThe agency's own ledger: %s", cause.Message(), d.agency)
	return nil
}

// awaitOutput prints the worker's output up to and including the first line that starts with text.
func (d *demo) awaitOutput(text string) error {
	for d.output.Scan() {
		d.printf("    %s", d.output.Text())
		if strings.HasPrefix(d.output.Text(), text) {
			return nil
		}
	}
	return fmt.Errorf("the worker exited before it printed %q", text)
}

// kill kills the worker, if there is one, without letting it clean up, and returns its exit status.
func (d *demo) kill() (how *os.ProcessState) {
	if d.worker != nil {
		_ = d.worker.Process.Kill()
		_ = d.worker.Wait()
		how, d.worker = d.worker.ProcessState, nil
	}
	return how
}
