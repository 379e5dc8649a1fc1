package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// heartbeatInterval is how often an activity tells Temporal that its worker is alive.
const heartbeatInterval = time.Second

// Step is one proposal. Every retry of its activity proposes it again, and joins the same intent.
type Step struct {
	Action string
	Args   Args
}

// Args are the arguments of the release's actions.
type Args struct {
	Trip string `json:"trip"`
	Part string `json:"part,omitempty"`
}

func (s Step) String() string { return strings.TrimSpace(s.Action + " " + s.Args.Part) }

// Done is a step that took effect.
type Done struct {
	Step   Step
	Intent string
}

// Boundary holds the Temporal activities. They have a Doorsill grant, and no direct access to the agency.
type Boundary struct{ Agent client.Agent }

// Do carries out a step. Temporal retries it until its effect is verified, or is known not to have happened.
func (b *Boundary) Do(ctx context.Context, step Step) (Done, error) {
	args, _ := json.Marshal(step.Args)
	d, err := b.Agent.Propose(ctx, api.Proposal{Action: step.Action, Args: args}, client.Options{})
	switch {
	case err != nil:
		return Done{}, err
	case slices.ContainsFunc(d.Reasons, isFinal):
		return Done{}, refused(step, d.Reasons)
	case d.Intent == nil || d.Decision == api.Blocked || d.Decision == api.Conflict:
		return Done{}, fmt.Errorf("%s is %s: %v", step, d.Decision, d.Reasons)
	}
	intent, err := b.follow(ctx, step.String(), *d.Intent)
	if intent.State.Void() {
		err = refused(step, intent.Reasons)
	}
	return Done{step, intent.ID}, err
}

// isFinal reports whether a reason proves that no earlier attempt created an intent. Doorsill makes these checks only
// after it has looked for a duplicate to join. Other reasons, such as an expired grant, are found before that and so
// prove nothing.
func isFinal(r api.Reason) bool {
	return r.Code == api.PreconditionFailed || r.Code == api.PolicyBlocked || r.Code == api.BudgetExhausted
}

func refused(step Step, why []api.Reason) error {
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf("%s did not happen: %v", step, why), "Refused", nil)
}

// Undo asks Doorsill to run the contract's compensation for a step. A retry joins the same compensating intent.
func (b *Boundary) Undo(ctx context.Context, made Done) error {
	intent, err := b.Agent.Compensate(ctx, made.Intent, 0)
	if err == nil {
		_, err = b.follow(ctx, "undo "+made.Step.String(), intent)
	}
	return err
}

// follow waits for an intent, and returns an error unless it took effect. An escalated intent may still have taken
// effect, so Temporal keeps retrying until a person or a readback resolves it.
func (b *Boundary) follow(ctx context.Context, name string, intent api.Intent) (_ api.Intent, err error) {
	fmt.Printf("%s, try %d: follows %s\n", name, activity.GetInfo(ctx).Attempt, intent.ID)
	for intent.State.Open() && intent.State != api.Escalated {
		activity.RecordHeartbeat(ctx)
		if intent, err = b.Agent.Intent(ctx, intent.ID, heartbeatInterval); err != nil {
			return intent, err
		}
	}
	fmt.Printf("%s: %s\n", name, intent.State)
	if !intent.State.Done() {
		err = fmt.Errorf("%s is %s: %v", intent.ID, intent.State, intent.Reasons)
	}
	return intent, err
}
