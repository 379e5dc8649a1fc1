// Package demo implements "doorsill demo". It runs the same failure scenarios against the treasury example with and
// without Doorsill. It uses the server only through its public API, and judges each result by the bank's ledger. Start
// at [Run] and the list in scenarios.go.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// Run runs the scenarios and prints the results. It fails if the ledger is wrong after any run through Doorsill.
func Run(ctx context.Context, out io.Writer) error {
	return withEnvironment(ctx, "", anyDoors, func(s *environment) error {
		err := s.runScenarios(ctx, out, scenarios)
		if err == nil {
			fmt.Fprint(out, nextStepsText)
		}
		return err
	})
}

// comparison is the two runs of one scenario.
type comparison struct {
	direct, guarded *agentRun
	running         sync.WaitGroup
}

// runScenarios runs the scenarios concurrently, because they mostly wait, and prints the results in order.
func (s *environment) runScenarios(ctx context.Context, out io.Writer, list []scenario) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	var comparisons []*comparison
	defer func() {
		cancel()
		for _, c := range comparisons {
			c.running.Wait()
		}
	}()
	for n, sc := range list {
		comparisons = append(comparisons, s.startComparison(ctx, n+1, sc))
	}
	fmt.Fprint(out, introText)
	for n, c := range comparisons {
		c.running.Wait()
		if err := errors.Join(c.direct.err, c.guarded.err); err != nil {
			return fmt.Errorf("scenario %d: %w", n+1, err)
		}
		c.print(out, n+1)
		if !c.guarded.isCorrect() {
			return fmt.Errorf("scenario %d: the ledger behind Doorsill is wrong: %q", n+1, c.guarded.ledger())
		}
	}
	printScore(out, comparisons)
	return nil
}

func (s *environment) startComparison(ctx context.Context, number int, sc scenario) *comparison {
	c := &comparison{
		direct:  s.newAgentRun(ctx, sc, fmt.Sprint("INV-", 2000+number)),
		guarded: s.newAgentRun(ctx, sc, fmt.Sprint("INV-", 3000+number)),
	}
	c.running.Go(func() { sc.direct(directAgent{c.direct}) })
	c.running.Go(func() {
		// Use a separate requestor for each scenario, so that they do not share a budget.
		agent, err := s.newAgent(ctx, fmt.Sprint("person:clerk-", number))
		c.guarded.check(err)
		sc.guarded(guardedAgent{c.guarded, agent})
	})
	return c
}
