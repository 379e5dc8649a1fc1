package deployment

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/doorsill/doorsill/internal/kernel"
)

const (
	// IntakePlaces is how many of the agents' requests are at the store at once. However many
	// more there are, the work that has been taken on waits behind no more than these.
	IntakePlaces = 32
	// MaxIntake is how many may be at the store or in line for it before more are turned away.
	MaxIntake = 1024
)

type intake struct {
	made   sync.Once
	places chan struct{}
	length atomic.Int64
}

// Crowded turns an agent's request away, before it has cost anything, if the line is full.
func (d *Deployment) Crowded() error {
	if d.intake.length.Load() < MaxIntake {
		return nil
	}
	return kernel.Deny(kernel.Busy, "%d requests are waiting for the database, which is the limit; this one was not looked at", MaxIntake)
}

// InTurn runs one step of an agent's request once it has a place. That step makes no outside call.
func (d *Deployment) InTurn(ctx context.Context, step func() error) error {
	line := &d.intake
	line.made.Do(func() { line.places = make(chan struct{}, IntakePlaces) })
	line.length.Add(1)
	defer line.length.Add(-1)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case line.places <- struct{}{}:
		defer func() { <-line.places }()
		return step()
	}
}
