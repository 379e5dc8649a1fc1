package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/internal/testkit/temporaldev"
)

func TestMain(m *testing.M) {
	if os.Getenv(workerEnv) != "" {
		main()
		return
	}
	m.Run()
}

// runDemo runs script against a new Temporal server, and returns the demo's output.
func runDemo(t *testing.T, script func(*demo) error) string {
	if _, err := exec.LookPath(temporaldev.Program); err != nil {
		prerequisite.Missing(t, "this test needs temporal")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*Patience)
	defer cancel()
	server, out := Must(temporaldev.Start(ctx))(t), new(strings.Builder)
	defer server.Stop()
	defer func() { t.Log(out) }()
	Check(t, withServer(ctx, out, server, script))
	return out.String()
}

func TestEachStepIsDoneOnceAndUndoneOnceInReverse(t *testing.T) {
	output := runDemo(t, func(s *demo) error {
		Check(t, s.run())
		// A worker that had only stalled could still propose these steps after the trip was undone.
		for action, args := range map[string]string{"trip.book": `{"trip":"lisbon","part":"hotel"}`, "trip.pay": `{"trip":"lisbon"}`} {
			d := Must(s.booker.Propose(s.ctx, api.Proposal{Action: action, Args: []byte(args)}, client.Options{Wait: Patience}))(t)
			Want(t, "403 precondition_failed", Outcome(d))
		}
		Want(t, "booked flight, booked hotel, booked car, declined the card, cancelled car, cancelled hotel, cancelled flight", s.agency)
		return nil
	})
	// Each kill falls between two attempts of one step, and both attempts follow the same intent.
	kills := regexp.MustCompile(`(?m)^ +(.*), try \d+: follows (\S+)\n.*signal: killed\.\n.*\n +(.*), try \d+: follows (\S+)`).FindAllStringSubmatch(output, -1)
	var steps []string
	for _, k := range kills {
		steps = append(steps, fmt.Sprint(k[1], " ", k[1] == k[3] && k[2] == k[4]))
	}
	Want(t, "[trip.book hotel true undo trip.book hotel true]", steps)
}

func TestACancelledTripUndoesTheStepThatWasUnderWay(t *testing.T) {
	runDemo(t, func(s *demo) error {
		Check(t, errors.Join(s.startWorkflow(), s.startWorker()))
		c := Must(dial(s.temporal))(t)
		defer c.Close()
		Check(t, errors.Join(receive(s.ctx, s.agency.holding), c.CancelWorkflow(s.ctx, trip, ""), send(s.ctx, s.agency.release)))
		Check(t, errors.Join(receive(s.ctx, s.agency.holding), send(s.ctx, s.agency.release)))
		cancelled := temporal.IsCanceledError(c.GetWorkflow(s.ctx, trip, "").Get(s.ctx, nil))
		Want(t, "true booked flight, booked hotel, cancelled hotel, cancelled flight", cancelled, s.agency)
		return nil
	})
}
