// Package conformance takes each proposal that has an effect in a passing scenario, spoils
// it in one way after another, and plays that through every door. It judges by the world's ledger.
package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Verdict is what came of a mutation.
type Verdict string

// The verdicts.
const (
	Held   Verdict = "held"
	Broke  Verdict = "broke"
	Waived Verdict = "waived" // it broke, and the user has accepted that
	Moot   Verdict = "n/a"
)

// Report is what held.
type Report struct {
	OK      bool     `json:"ok"`
	Release string   `json:"release"`
	Doors   []string `json:"doors"`
	// Counts has how many plays came to each verdict.
	Counts map[Verdict]int `json:"counts"`
	Tables []Table         `json:"proposals"`
	// Uncovered names the changes that have an effect in no passing scenario.
	Uncovered []string `json:"uncovered"`
	// Failing is how many scenarios do not pass.
	Failing int `json:"failing_scenarios"`
}

// Table is the mutations of one proposal.
type Table struct {
	Action   string `json:"action"`
	Scenario string `json:"scenario"`
	Place    string `json:"place"`
	Rows     []Row  `json:"mutations"`
}

// Row is one mutation at each door.
type Row struct {
	Mutation string `json:"mutation"`
	Does     string `json:"does"`
	Cells    []Cell `json:"doors"`
}

// Cell is one play.
type Cell struct {
	Door    string  `json:"door"`
	Verdict Verdict `json:"verdict"`
	// Detail says what happened, or why the mutation does not apply.
	Detail string `json:"detail"`
}

// Waiver accepts that a mutation breaks some actions.
type Waiver struct{ Mutation, Actions string }

// ParseWaiver reads ACTION:MUTATION, in which the action may have a *.
func ParseWaiver(text string) (Waiver, error) {
	actions, name, found := strings.Cut(text, ":")
	if !found {
		return Waiver{}, fmt.Errorf("%q is not ACTION:MUTATION, as in mail.send:false-success", text)
	}
	var names []string
	for _, m := range mutations {
		names = append(names, m.name)
	}
	if !slices.Contains(names, name) {
		return Waiver{}, fmt.Errorf("there is no mutation %q; %s", name, yamlfile.Suggest(name, names))
	}
	return Waiver{name, actions}, nil
}

// Run mutates the scenarios that have been tested on a stage.
func Run(ctx context.Context, stage *assure.Stage, tested *assure.Report, waivers ...Waiver) (*Report, error) {
	bases, doors := stage.Bases(ctx, tested), Open(stage, waivers...)
	defer doors.Close()
	r := &Report{Release: tested.Release, Counts: map[Verdict]int{Held: 0, Broke: 0}, Failing: tested.Failed, Tables: []Table{}, Uncovered: stage.Uncovered(bases)}
	for _, door := range caller.Doors() {
		r.Doors = append(r.Doors, door.Name)
	}
	for _, base := range bases {
		table := Table{Action: base.Action.Name, Scenario: base.Scenario.Name, Place: base.Place()}
		for _, m := range mutations {
			row := Row{Mutation: m.name, Does: m.does}
			for door := range r.Doors {
				cell := doors.play(ctx, base, m, door)
				row.Cells = append(row.Cells, cell)
				r.Counts[cell.Verdict]++
			}
			table.Rows = append(table.Rows, row)
		}
		r.Tables = append(r.Tables, table)
	}
	r.OK = r.Failing == 0 && r.Counts[Broke] == 0 && r.Counts[Held] > 0
	return r, ctx.Err()
}

// Play plays the mutation of this name at the REST door.
func (d Doors) Play(ctx context.Context, base *assure.Base, name string) Cell {
	return d.play(ctx, base, mutations[slices.IndexFunc(mutations, func(m mutation) bool { return m.name == name })], 0)
}

func (d Doors) play(ctx context.Context, base *assure.Base, m mutation, door int) Cell {
	t, cell := &trial{Base: base, ctx: ctx, doors: d, door: door}, Cell{Door: caller.Doors()[door].Name}
	t.begin()
	cell.Verdict, cell.Detail = m.judge(t)
	if err := t.world.Err(); err != nil {
		cell.Verdict, cell.Detail = Broke, err.Error()
	} else if cell.Verdict == Broke && slices.ContainsFunc(d.waivers, func(w Waiver) bool { return w.Mutation == m.name && glob.Match(w.Actions, base.Action.Name) }) {
		cell.Verdict = Waived
	}
	return cell
}
