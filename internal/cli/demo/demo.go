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

// Run tells the stories. It fails if a ledger behind Doorsill is not what its story requires.
func Run(ctx context.Context, out io.Writer) error {
	return withEnvironment(ctx, "", anyDoors, func(s *environment) error {
		err := s.runScenarios(ctx, out, scenarios)
		if err == nil {
			fmt.Fprint(out, nextStepsText)
		}
		return err
	})
}

// comparison is one story's two takes, under way.
type comparison struct {
	direct, guarded *agentRun
	running         sync.WaitGroup
}

// runScenarios runs the stories at once, since they mostly wait, and prints them in order.
func (s *environment) runScenarios(ctx context.Context, out io.Writer, stories []scenario) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	var scenes []*comparison
	defer func() {
		cancel()
		for _, sc := range scenes {
			sc.running.Wait()
		}
	}()
	for n, st := range stories {
		scenes = append(scenes, s.startComparison(ctx, n+1, st))
	}
	fmt.Fprint(out, introText)
	for n, sc := range scenes {
		sc.running.Wait()
		if err := errors.Join(sc.direct.err, sc.guarded.err); err != nil {
			return fmt.Errorf("story %d: %w", n+1, err)
		}
		sc.print(out, n+1)
		if !sc.guarded.isCorrect() {
			return fmt.Errorf("story %d: the ledger behind Doorsill is wrong: %q", n+1, sc.guarded.ledger())
		}
	}
	printScore(out, scenes)
	return nil
}

func (s *environment) startComparison(ctx context.Context, number int, st scenario) *comparison {
	sc := &comparison{
		direct:  s.newAgentRun(ctx, st, fmt.Sprint("INV-", 2000+number)),
		guarded: s.newAgentRun(ctx, st, fmt.Sprint("INV-", 3000+number)),
	}
	sc.running.Go(func() { st.direct(directAgent{sc.direct}) })
	sc.running.Go(func() {
		// A requestor each, or the stories would share a budget.
		agent, err := s.newAgent(ctx, fmt.Sprint("person:clerk-", number))
		sc.guarded.check(err)
		st.guarded(guardedAgent{sc.guarded, agent})
	})
	return sc
}
