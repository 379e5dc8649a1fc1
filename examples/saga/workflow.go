package main

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Trip books each part and then pays. If a step is refused, it undoes those before it, newest first.
func Trip(ctx workflow.Context, trip string) error {
	// Steps ignore cancellation and have no limit on attempts. Either could abandon a step whose effect is still in
	// doubt.
	steps, _ := workflow.NewDisconnectedContext(ctx)
	steps = workflow.WithActivityOptions(steps, workflow.ActivityOptions{
		StartToCloseTimeout: time.Hour,
		HeartbeatTimeout:    3 * heartbeatInterval,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumInterval: time.Minute},
	})
	var boundary *Boundary
	var done []Done
	for _, step := range []Step{
		{"trip.book", Args{trip, "flight"}}, {"trip.book", Args{trip, "hotel"}}, {"trip.book", Args{trip, "car"}}, {"trip.pay", Args{Trip: trip}},
	} {
		var made Done
		err := ctx.Err()
		if err == nil {
			err = workflow.ExecuteActivity(steps, boundary.Do, step).Get(steps, &made)
		}
		if err != nil {
			for _, made := range slices.Backward(done) {
				if err := workflow.ExecuteActivity(steps, boundary.Undo, made).Get(steps, nil); err != nil {
					return fmt.Errorf("%s is not undone: %w", made.Intent, err)
				}
			}
			return err
		}
		done = append(done, made)
	}
	return nil
}
