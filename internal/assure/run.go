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

// ErrNone says that there is nothing to play, which proves nothing.
var ErrNone = errors.New("there are no scenarios")

// Report is what came of a release's scenarios.
type Report struct {
	OK        bool     `json:"ok"`
	Release   string   `json:"release"`
	Passed    int      `json:"passed"`
	Failed    int      `json:"failed"`
	Scenarios []Result `json:"scenarios"`
	// Unproposed names the actions that no scenario proposes.
	Unproposed []string `json:"unproposed"`
}

// Result is what came of one scenario.
type Result struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Failure is nil if it passed.
	Failure *Failure `json:"failure,omitempty"`

	scenario *Scenario
}

// Failure is the first place at which a scenario did not go as it says.
type Failure struct {
	Line int    `json:"line"`
	Step string `json:"step"`
	// Error says why it could not be played on, such as a missing fixture.
	Error       string       `json:"error,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	Because     []string     `json:"because,omitempty"`
}

// Test loads and plays the scenarios in some files. Its error may be [source.Faults] or [ErrNone].
func Test(ctx context.Context, r *release.Release, files []File) (*Report, error) {
	all, err := Load(r, files)
	if err != nil {
		return nil, err
	}
	stage, err := NewStage(ctx, r)
	if err != nil {
		return nil, err
	}
	defer stage.Close()
	return stage.Test(ctx, all)
}

// Test plays each scenario.
func (s *Stage) Test(ctx context.Context, all []*Scenario) (*Report, error) {
	if len(all) == 0 {
		return nil, ErrNone
	}
	report := &Report{Release: s.release.Digest, Unproposed: canon.Keys(s.release.Actions)}
	for _, scenario := range all {
		result := Result{scenario.Name, scenario.at.File, scenario.at.Line, s.play(ctx, scenario), scenario}
		report.Scenarios = append(report.Scenarios, result)
		if result.Failure == nil {
			report.Passed++
		}
		report.Unproposed = slices.DeleteFunc(report.Unproposed, func(action string) bool {
			return slices.ContainsFunc(scenario.Steps, func(step *Step) bool { return step.at.Get("propose").Scalar() == action })
		})
	}
	report.Failed = len(all) - report.Passed
	report.OK = report.Failed == 0
	return report, ctx.Err()
}

func (s *Stage) play(ctx context.Context, scenario *Scenario) *Failure {
	p := s.Begin(ctx, scenario.Setting)
	if f := p.failure(scenario.at, "the world", outcome{}, nil); f != nil {
		return f
	}
	var o outcome
	for _, step := range scenario.Steps {
		o = p.step(step)
		if f := p.failure(step.at, step.String(), o, o.against(step.expect)); f != nil {
			return f
		}
	}
	end := scenario.at.Get("ledger")
	if p.Fault != "" {
		p.Must(fmt.Errorf("the fault %s never happened, since no call after it had an effect", p.Fault))
	}
	return p.failure(end, "in the end", o, outcome{ledger: p.Ledger}.against(end.Graft(canon.Object{"ledger": end.Value()})))
}

func (p *Play) failure(at *yamlfile.Node, step string, o outcome, differences []Difference) *Failure {
	if err := p.Err(); err != nil {
		return &Failure{Line: at.Line, Step: step, Error: err.Error()}
	} else if differences != nil {
		return &Failure{Line: at.Line, Step: step, Differences: differences, Because: o.because()}
	}
	return nil
}

// step does one, and then all that follows from it at once, unless a step has said to hold that.
func (p *Play) step(s *Step) (o outcome) {
	p.HoldGate(p.executor.held || s.hold)
	var err error
	o.decision, err = s.do(p)
	o.refusal = p.refusal(err)
	if o.decision != nil && o.decision.Intent != nil {
		p.intents[s.intent], p.intents[""] = o.decision.Intent.ID, o.decision.Intent.ID
	}
	if !p.executor.held {
		p.Wait(0)
	}
	if d := o.decision; d != nil && d.Intent != nil {
		p.followers[d.Intent.ID] = s.grant
	}
	p.tell()
	if id := p.intents[s.intent]; id != "" && (o.decision == nil || o.decision.Intent != nil) {
		o.intent = p.Intent(id)
	}
	o.ledger = p.Ledger
	return o
}

// tell has each proposer hear how its intent has ended, as one that waits for the answer does.
func (p *Play) tell() {
	for _, id := range canon.Keys(p.followers) {
		i, err := p.Engine.WaitForIntent(p.ctx, p.request(p.followers[id]).Grant, id, 0)
		if p.refusal(err) != nil || !i.State.Open() {
			delete(p.followers, id)
		}
	}
}

// Lines is the failure as a diff, in which - is what the scenario expects and + is what happened.
func (f *Failure) Lines() (lines []string) {
	if f.Error != "" {
		return []string{f.Error}
	}
	for _, d := range f.Differences {
		if d.Field != "ledger" {
			lines = append(lines, "- "+d.Field+": "+spell(d.Expected), "+ "+d.Field+": "+spell(d.Actual))
			continue
		}
		lines = append(lines, "  ledger:")
		const header = 3
		for _, line := range strings.Split(string(diff.Diff("", entries(d.Expected), "", entries(d.Actual))), "\n")[header:] {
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

func spell(value any) string {
	if value == nil {
		return "(none)"
	}
	return canon.Text(value)
}

func entries(ledger any) (text []byte) {
	for _, entry := range ledger.([]any) {
		text = fmt.Appendln(text, escape.Text(canon.Text(entry)))
	}
	return text
}
