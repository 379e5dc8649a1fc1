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

// beat is how often an activity tells Temporal that its worker is alive.
const beat = time.Second

// Step is one proposal, which every retry of its activity makes again.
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

// Boundary has the activities. They hold a grant, and no way to reach the agency.
type Boundary struct{ Agent client.Agent }

// Do carries out a step. Temporal retries it until its effect is verified, or is known not to have happened.
func (b *Boundary) Do(ctx context.Context, step Step) (Done, error) {
	args, _ := json.Marshal(step.Args)
	d, err := b.Agent.Propose(ctx, api.Proposal{Action: step.Action, Args: args}, client.Options{})
	switch {
	case err != nil:
		return Done{}, err
	case slices.ContainsFunc(d.Reasons, final):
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

// final reports whether a reason shows that no earlier try has an intent. These checks come after a duplicate
// would have been joined. A grant that has lapsed, for one, is refused before, and so shows nothing.
func final(r api.Reason) bool {
	return r.Code == api.PreconditionFailed || r.Code == api.PolicyBlocked || r.Code == api.BudgetExhausted
}

func refused(step Step, why []api.Reason) error {
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf("%s did not happen: %v", step, why), "Refused", nil)
}

// Undo has Doorsill propose the contract's compensation. A retry joins that intent too.
func (b *Boundary) Undo(ctx context.Context, made Done) error {
	intent, err := b.Agent.Compensate(ctx, made.Intent, 0)
	if err == nil {
		_, err = b.follow(ctx, "undo "+made.Step.String(), intent)
	}
	return err
}

// follow waits for an intent, and gives an error unless it took effect. One that is escalated may yet have: the
// retries then go on until a person or a readback settles it.
func (b *Boundary) follow(ctx context.Context, name string, intent api.Intent) (_ api.Intent, err error) {
	fmt.Printf("%s, try %d: follows %s\n", name, activity.GetInfo(ctx).Attempt, intent.ID)
	for intent.State.Open() && intent.State != api.Escalated {
		activity.RecordHeartbeat(ctx)
		if intent, err = b.Agent.Intent(ctx, intent.ID, beat); err != nil {
			return intent, err
		}
	}
	fmt.Printf("%s: %s\n", name, intent.State)
	if !intent.State.Done() {
		err = fmt.Errorf("%s is %s: %v", intent.ID, intent.State, intent.Reasons)
	}
	return intent, err
}
