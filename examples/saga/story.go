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

// story plays the agent that asks for the trip, and starts and kills the workers.
type story struct {
	ctx      context.Context
	out      io.Writer
	agency   *agency
	temporal string

	planner, booker client.Agent
	worker          *exec.Cmd
	heard           *bufio.Scanner
}

func (s *story) say(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format+"\n", args...) }

// grant lets the planner run workflows, and the workers act on trips.
func (s *story) grant(admin client.Operator, door string) error {
	issue := func(agent, actions string) (client.Agent, error) {
		made, err := admin.IssueGrant(s.ctx, api.NewGrant{
			TTL: api.Duration(time.Hour), Terms: api.Terms{Requestor: "person:traveller", Agent: agent, Actions: []string{actions}},
		})
		return client.Agent{URL: door, Token: made.Token}, err
	}
	var err error
	s.planner, err = issue("agent:planner", "temporal.*")
	if err == nil {
		s.booker, err = issue("agent:booker", "trip.*")
	}
	return err
}

func (s *story) tell() error {
	for _, scene := range []func() error{
		s.begin,
		s.hire,
		func() error { return s.replace("trip.book hotel") },
		func() error { return s.replace("undo trip.book hotel") },
		s.end,
	} {
		if err := scene(); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) begin() error {
	args := fmt.Appendf(nil, `{"workflow_id": %q, "workflow_type": "Trip", "task_queue": %q, "input": [%[1]q]}`, trip, taskQueue)
	d, err := s.planner.Propose(s.ctx, api.Proposal{Action: "temporal.workflow.start", Args: args}, client.Options{Wait: time.Minute})
	if err != nil || d.Intent == nil || !d.Intent.State.Done() {
		return errors.Join(fmt.Errorf("the workflow did not start: %v", d.Reasons), err)
	}
	s.say("%s: %s.", d.Intent.Summary, d.Intent.State)
	return nil
}

// hire starts a worker, in a process of its own.
func (s *story) hire() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	worker := exec.CommandContext(s.ctx, self)
	worker.Env, worker.Stderr = []string{workerOf + "=" + s.temporal, "AGENT_DOOR=" + s.booker.URL, "AGENT_TOKEN=" + s.booker.Token}, os.Stderr
	stdout, err := worker.StdoutPipe()
	if err != nil {
		return err
	}
	if err := worker.Start(); err != nil {
		return err
	}
	s.worker, s.heard = worker, bufio.NewScanner(stdout)
	s.say("A worker starts, as process %d.", worker.Process.Pid)
	return nil
}

// replace kills the worker while the agency holds back its answer to a step, and releases that once another has the step.
func (s *story) replace(step string) error {
	if err := s.hear(step + ", try"); err != nil {
		return err
	}
	if err := receive(s.ctx, s.agency.holding); err != nil {
		return err
	}
	s.say("The agency has done that, and has not answered. The worker is ended: %v.", s.kill())
	if err := s.hire(); err != nil {
		return err
	}
	if err := s.hear(step + ", try"); err != nil {
		return err
	}
	s.say("That is the same intent, so nothing is sent again. The agency answers.")
	return send(s.ctx, s.agency.release)
}

func (s *story) end() error {
	if err := s.hear("undo trip.book flight: "); err != nil {
		return err
	}
	c, err := dial(s.temporal)
	if err != nil {
		return err
	}
	defer c.Close()
	err = c.GetWorkflow(s.ctx, trip, "").Get(s.ctx, nil)
	cause, failed := errors.AsType[*temporal.ApplicationError](err)
	if !failed {
		return errors.Join(errors.New("the workflow did not end with its refusal"), err)
	}
	s.say("The workflow ends: %s\n\nThe agency's own ledger: %s", cause.Message(), s.agency)
	return nil
}

// hear passes on what the worker says, up to a line that starts with these words.
func (s *story) hear(words string) error {
	for s.heard.Scan() {
		s.say("    %s", s.heard.Text())
		if strings.HasPrefix(s.heard.Text(), words) {
			return nil
		}
	}
	return fmt.Errorf("the worker ended before it said %q", words)
}

// kill ends the worker, if there is one, with no chance to tidy up, and says how it ended.
func (s *story) kill() (how *os.ProcessState) {
	if s.worker != nil {
		_ = s.worker.Process.Kill()
		_ = s.worker.Wait()
		how, s.worker = s.worker.ProcessState, nil
	}
	return how
}
