// Package conformance implements `doorsill conformance`, which is mutation testing for scenarios. It takes each
// proposal that has an effect in a passing scenario, applies each mutation to it, and sends it over every protocol of
// the agent door. The simulated world's ledger decides whether the guarantee held.
//
// Start at [Run]. The mutations are in mutations.go.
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
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// Verdict is the result of one mutation over one protocol.
type Verdict string

// The verdicts.
const (
	Held          Verdict = "held"
	Broke         Verdict = "broke"
	Waived        Verdict = "waived" // it broke, and the user has accepted the failure
	NotApplicable Verdict = "n/a"
)

// Report is the result of [Run].
type Report struct {
	OK      bool     `json:"ok"`
	Release string   `json:"release"`
	Doors   []string `json:"doors"`
	// Counts gives the number of cells with each verdict.
	Counts map[Verdict]int `json:"counts"`
	Tables []Table         `json:"proposals"`
	// Uncovered names the changes that have an effect in no passing scenario.
	Uncovered []string `json:"uncovered"`
	// Failing is the number of scenarios that fail.
	Failing int `json:"failing_scenarios"`
}

// Table holds the results of all mutations of one proposal.
type Table struct {
	Action   string `json:"action"`
	Scenario string `json:"scenario"`
	Place    string `json:"place"`
	Rows     []Row  `json:"mutations"`
}

// Row holds the results of one mutation over each protocol.
type Row struct {
	Mutation string `json:"mutation"`
	Does     string `json:"does"`
	Cells    []Cell `json:"doors"`
}

// Cell is the result of one mutation over one protocol.
type Cell struct {
	Door    string  `json:"door"`
	Verdict Verdict `json:"verdict"`
	// Detail says what happened, or why the mutation does not apply.
	Detail string `json:"detail"`
}

// Waiver accepts the failure of a mutation for the actions that match a glob pattern.
type Waiver struct{ Mutation, Actions string }

// ParseWaiver parses ACTION:MUTATION. The action may contain *.
func ParseWaiver(flag string) (Waiver, error) {
	actions, name, found := strings.Cut(flag, ":")
	if !found {
		return Waiver{}, fmt.Errorf("%q is not ACTION:MUTATION, as in mail.send:false-success", flag)
	}
	names := text.Map(mutations, func(m mutation) string { return m.name })
	if !slices.Contains(names, name) {
		return Waiver{}, fmt.Errorf("there is no mutation %q; %s", name, yamlfile.Suggest(name, names))
	}
	return Waiver{name, actions}, nil
}

// Run applies every mutation to the baselines in tested, which must be a report from the same sandbox.
func Run(ctx context.Context, sandbox *assure.Sandbox, tested *assure.Report, waivers ...Waiver) (*Report, error) {
	bases, doors := sandbox.Baselines(ctx, tested), Open(sandbox, waivers...)
	defer doors.Close()
	r := &Report{
		Release: tested.Release, Counts: map[Verdict]int{Held: 0, Broke: 0}, Failing: tested.Failed, Tables: []Table{},
		Uncovered: sandbox.Uncovered(bases), Doors: text.Map(caller.Doors(), func(d caller.Door) string { return d.Name }),
	}
	for _, base := range bases {
		table := Table{Action: base.Action.Name, Scenario: base.Scenario.Name, Place: base.Location()}
		for _, m := range mutations {
			row := Row{Mutation: m.name, Does: m.does}
			for door := range r.Doors {
				cell := doors.run(ctx, base, m, door)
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

// RunMutation runs the named mutation over REST only. The mutation must exist.
func (d Doors) RunMutation(ctx context.Context, base *assure.Baseline, name string) Cell {
	return d.run(ctx, base, mutations[slices.IndexFunc(mutations, func(m mutation) bool { return m.name == name })], 0)
}

func (d Doors) run(ctx context.Context, base *assure.Baseline, m mutation, door int) Cell {
	t := &trial{Baseline: base, ctx: ctx, doors: d, door: door}
	cell := Cell{Door: caller.Doors()[door].Name}
	t.begin()
	cell.Verdict, cell.Detail = m.run(t)
	waives := func(w Waiver) bool { return w.Mutation == m.name && glob.Match(w.Actions, base.Action.Name) }
	if err := t.sim.Err(); err != nil {
		cell.Verdict, cell.Detail = Broke, err.Error()
	} else if cell.Verdict == Broke && slices.ContainsFunc(d.waivers, waives) {
		cell.Verdict = Waived
	}
	return cell
}
