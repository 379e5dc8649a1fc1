// Package demo plays the same mishaps with and without Doorsill, on the
// treasury example. It uses the server only through its doors, and takes every
// result from the bank's ledger.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// Play tells the stories. It fails if a ledger behind Doorsill is not what its story requires.
func Play(ctx context.Context, out io.Writer) error {
	return withStage(ctx, "", anyDoors, func(s *stage) error {
		err := s.play(ctx, out, stories)
		if err == nil {
			fmt.Fprint(out, nextSteps)
		}
		return err
	})
}

// scene is one story's two takes, under way.
type scene struct {
	direct, governed *take
	playing          sync.WaitGroup
}

// play runs the stories at once, since they mostly wait, and prints them in order.
func (s *stage) play(ctx context.Context, out io.Writer, stories []story) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	var scenes []*scene
	defer func() {
		cancel()
		for _, sc := range scenes {
			sc.playing.Wait()
		}
	}()
	for n, st := range stories {
		scenes = append(scenes, s.begin(ctx, n+1, st))
	}
	fmt.Fprint(out, opening)
	for n, sc := range scenes {
		sc.playing.Wait()
		if err := errors.Join(sc.direct.err, sc.governed.err); err != nil {
			return fmt.Errorf("story %d: %w", n+1, err)
		}
		sc.print(out, n+1)
		if !sc.governed.right() {
			return fmt.Errorf("story %d: the ledger behind Doorsill is wrong: %q", n+1, sc.governed.ledger())
		}
	}
	printScore(out, scenes)
	return nil
}

func (s *stage) begin(ctx context.Context, number int, st story) *scene {
	sc := &scene{
		direct:   s.newTake(ctx, st, fmt.Sprint("INV-", 2000+number)),
		governed: s.newTake(ctx, st, fmt.Sprint("INV-", 3000+number)),
	}
	sc.playing.Go(func() { st.direct(direct{sc.direct}) })
	sc.playing.Go(func() {
		// A requestor each, or the stories would share a budget.
		agent, err := s.hire(ctx, fmt.Sprint("person:clerk-", number))
		sc.governed.check(err)
		st.governed(governed{sc.governed, agent})
	})
	return sc
}
