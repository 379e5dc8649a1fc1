// Package conformance takes each proposal that has an effect in a passing scenario, spoils
// it in one way after another, and plays that through every door. It judges by the world's ledger.
package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/door/caller"
	"github.com/doorsill/doorsill/internal/glob"
	"github.com/doorsill/doorsill/internal/source"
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
		return Waiver{}, fmt.Errorf("there is no mutation %q; %s", name, source.Suggest(name, names))
	}
	return Waiver{name, actions}, nil
}

// Run mutates the scenarios that have been tested on a stage.
func Run(ctx context.Context, stage *assure.Stage, tested *assure.Report, waivers ...Waiver) (*Report, error) {
	r := &Report{Release: tested.Release, Counts: map[Verdict]int{Held: 0, Broke: 0}, Failing: tested.Failed, Tables: []Table{}, Uncovered: []string{}}
	doors := openDoors(stage)
	defer doors.close()
	for _, door := range caller.Doors() {
		r.Doors = append(r.Doors, door.Name)
	}
	for _, base := range stage.Bases(ctx, tested) {
		table := Table{Action: base.Action.Name, Scenario: base.Scenario.Name, Place: base.Place()}
		for _, m := range mutations {
			row := Row{Mutation: m.name, Does: m.does}
			waived := slices.ContainsFunc(waivers, func(w Waiver) bool { return w.Mutation == m.name && glob.Match(w.Actions, table.Action) })
			for k, door := range r.Doors {
				cell := Cell{Door: door}
				if cell.Verdict, cell.Detail = m.play(&trial{Base: base, ctx: ctx, stage: stage, doors: doors, door: k}); waived && cell.Verdict == Broke {
					cell.Verdict = Waived
				}
				row.Cells = append(row.Cells, cell)
				r.Counts[cell.Verdict]++
			}
			table.Rows = append(table.Rows, row)
		}
		r.Tables = append(r.Tables, table)
	}
	for _, name := range canon.Keys(stage.Release().Actions) {
		if stage.Release().Actions[name].Effect != contract.Read && !slices.ContainsFunc(r.Tables, func(t Table) bool { return t.Action == name }) {
			r.Uncovered = append(r.Uncovered, name)
		}
	}
	r.OK = r.Failing == 0 && r.Counts[Broke] == 0 && r.Counts[Held] > 0
	return r, ctx.Err()
}
