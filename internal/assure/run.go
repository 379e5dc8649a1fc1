package assure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
)

// ErrNoScenarios is returned when there is nothing to run, so that an empty test does not count as a pass.
var ErrNoScenarios = errors.New("there are no scenarios")

// Report is the result of running a release's scenarios.
type Report struct {
	OK        bool     `json:"ok"`
	Release   string   `json:"release"`
	Passed    int      `json:"passed"`
	Failed    int      `json:"failed"`
	Scenarios []Result `json:"scenarios"`
	// Unproposed names the actions that no scenario proposes.
	Unproposed []string `json:"unproposed"`
}

// Result is the result of one scenario.
type Result struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Failure is nil if the scenario passed.
	Failure *Failure `json:"failure,omitempty"`

	scenario *Scenario
}

// Failure describes the first step at which a scenario did not go as expected.
type Failure struct {
	Line int    `json:"line"`
	Step string `json:"step"`
	// Error says why the scenario could not continue, for example because a fixture is missing.
	Error       string       `json:"error,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	Because     []string     `json:"because,omitempty"`
}

// Test loads the scenarios in files and runs them in a new sandbox. Its error may be a [yamlfile.Diagnostics] or
// [ErrNoScenarios].
func Test(ctx context.Context, r *release.Release, files []File) (*Report, error) {
	all, err := Load(r, files)
	if err != nil {
		return nil, err
	}
	sandbox, err := NewSandbox(ctx, r)
	if err != nil {
		return nil, err
	}
	defer sandbox.Close()
	return sandbox.Test(ctx, all)
}

// Test runs each scenario from an empty store. A scenario that fails is in the report, and is not an error.
func (s *Sandbox) Test(ctx context.Context, all []*Scenario) (*Report, error) {
	if len(all) == 0 {
		return nil, ErrNoScenarios
	}
	report := &Report{Release: s.release.Digest, Unproposed: canon.Keys(s.release.Actions)}
	for _, scenario := range all {
		failure := s.run(ctx, scenario)
		report.Scenarios = append(report.Scenarios, Result{
			scenario.Name, scenario.at.File, scenario.at.Line, failure, scenario,
		})
		if failure == nil {
			report.Passed++
		}
		report.Unproposed = slices.DeleteFunc(report.Unproposed, func(action string) bool {
			return slices.ContainsFunc(scenario.steps, func(st *step) bool { return st.action == action })
		})
	}
	report.Failed = len(all) - report.Passed
	report.OK = report.Failed == 0
	return report, ctx.Err()
}

// run runs one scenario, and returns its first failure or nil.
func (s *Sandbox) run(ctx context.Context, scenario *Scenario) *Failure {
	sim := s.begin(ctx, scenario.setup)
	if f := sim.failure(scenario.at, "the world", outcome{}, nil); f != nil {
		return f
	}
	var o outcome
	for _, step := range scenario.steps {
		o = sim.step(step)
		if f := sim.failure(step.at, step.String(), o, o.differences(step.expect)); f != nil {
			return f
		}
	}
	end := scenario.at.Get("ledger")
	if sim.Fault != "" {
		sim.Must(fmt.Errorf("the fault %s never happened, because no later call had an effect", sim.Fault))
	}
	return sim.failure(end, "in the end", o,
		outcome{ledger: sim.Ledger}.differences(end.Graft(canon.Object{"ledger": end.Value()})))
}

// failure returns the failure of a step, or nil if there are no differences and the simulation has no error.
func (sim *Simulation) failure(at *yamlfile.Node, step string, o outcome, differences []Difference) *Failure {
	if err := sim.Err(); err != nil {
		return &Failure{Line: at.Line, Step: step, Error: err.Error()}
	} else if differences != nil {
		return &Failure{Line: at.Line, Step: step, Differences: differences, Because: o.because()}
	}
	return nil
}

// step runs one step and then all the work that is immediately ready, unless a step is holding the gate.
func (sim *Simulation) step(s *step) (o outcome) {
	sim.HoldGate(sim.executor.held || s.hold)
	var err error
	o.decision, err = s.do(sim)
	o.refusal = sim.refusal(err)
	if o.decision != nil && o.decision.Intent != nil {
		id := o.decision.Intent.ID
		sim.intents[s.intent], sim.intents[""], sim.followers[id] = id, id, s.grant
	}
	if !sim.executor.held {
		sim.Wait(0)
	}
	sim.pollIntents()
	if id := sim.intents[s.intent]; id != "" && (o.decision == nil || o.decision.Intent != nil) {
		o.intent = sim.Intent(id)
	}
	o.ledger = sim.Ledger
	return o
}

// pollIntents has each proposing agent fetch its open intents, as a real agent that waits for the result would. This
// records that the agent was told the outcome, which affects how a later repeat is handled.
func (sim *Simulation) pollIntents() {
	for _, id := range canon.Keys(sim.followers) {
		i, err := sim.Engine.WaitForIntent(sim.ctx, sim.request(sim.followers[id]).Grant, id, 0)
		err = sim.refusal(err)
		if err != nil || !i.State.Open() {
			delete(sim.followers, id)
		}
	}
}

// Lines formats the failure as a diff, in which - marks what the scenario expects and + marks what happened.
func (f *Failure) Lines() (lines []string) {
	if f.Error != "" {
		return []string{f.Error}
	}
	for _, d := range f.Differences {
		if d.Field != "ledger" {
			lines = append(lines, "- "+d.Field+": "+formatValue(d.Expected), "+ "+d.Field+": "+formatValue(d.Actual))
			continue
		}
		lines = append(lines, "  ledger:")
		const headerLines = 3
		unified := diff.Diff("", ledgerLines(d.Expected), "", ledgerLines(d.Actual))
		for _, line := range strings.Split(string(unified), "\n")[headerLines:] {
			if line != "" && line[0] != '@' {
				lines = append(lines, line[:1]+"   "+line[1:])
			}
		}
	}
	for _, why := range f.Because {
		lines = append(lines, "  because "+why)
	}
	return lines
}

func formatValue(value any) string {
	if value == nil {
		return "(none)"
	}
	return canon.Text(value)
}

func ledgerLines(ledger any) (text []byte) {
	for _, entry := range ledger.([]any) {
		text = fmt.Appendln(text, escape.Text(canon.Text(entry)))
	}
	return text
}
