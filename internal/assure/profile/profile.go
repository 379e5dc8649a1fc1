// Package profile implements `doorsill profile`, which finds the facts that a decision depends on and that the protocol
// does not carry. It keeps a proposal and its credential fixed, and changes one fact at a time. A change that alters
// the correct decision is a witness: it shows that validating the request alone is not enough, and that some other
// check must cover that fact. Start at [Run].
package profile

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release"
)

// scope states the limits of a profile.
const scope = "This covers only the facts that were changed, in the worlds of these scenarios. " +
	"Other facts may matter, and a fixture may not match the real system."

// Report is the profile of a release.
type Report struct {
	OK      bool      `json:"ok"`
	Release string    `json:"release"`
	Actions []Profile `json:"actions"`
	// Misclassified gives each strategy's worst count over all actions.
	Misclassified Misclassified `json:"misclassified"`
	Uncovered     []string      `json:"uncovered"`
	Failing       int           `json:"failing_scenarios"`
	Scope         string        `json:"scope"`
}

// Profile is the profile of one proposal.
type Profile struct {
	Action   string `json:"action"`
	Scenario string `json:"scenario"`
	Place    string `json:"place"`
	// Flipped is the number of facts that were changed.
	Flipped       int           `json:"flipped"`
	Obligations   []Obligation  `json:"obligations"`
	Flags         []Flag        `json:"flags"`
	Misclassified Misclassified `json:"misclassified"`
}

// Obligation is a requirement that the request and its response alone cannot establish.
type Obligation struct {
	Name string `json:"obligation"`
	// Protocol says what a valid exchange does guarantee, Owner which check covers the rest, and Evidence which events
	// prove that the check ran.
	Protocol  string    `json:"protocol_guarantees"`
	Owner     string    `json:"owner"`
	Evidence  string    `json:"closing_evidence"`
	Witnesses []Witness `json:"witnesses"`
}

// Witness is a change of one fact that alters the correct decision.
type Witness struct {
	Flip string `json:"flip"`
	// Outcome describes what Doorsill did, and Closed reports whether the ledger shows that to be correct.
	Outcome string `json:"outcome"`
	Closed  bool   `json:"closed"`
	Waived  bool   `json:"waived,omitzero"`
}

// Flag is a weakness that Doorsill cannot remove by itself.
type Flag struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// The kinds of flag.
const (
	UnguardedWindow = "unguarded_window"
	SharedPath      = "shared_path"
)

// Run profiles the baselines in tested, which must be a report from the same sandbox. It also needs r, the release with
// its real connectors, to compare their addresses.
func Run(
	ctx context.Context, r *release.Release, sandbox *assure.Sandbox, tested *assure.Report, waivers ...conformance.Waiver,
) (*Report, error) {
	guarantees, err := text.GuaranteesOf(r)
	if err != nil {
		return nil, err
	}
	bases, doors := sandbox.Baselines(ctx, tested), conformance.Open(sandbox, waivers...)
	defer doors.Close()
	report := &Report{
		OK: tested.OK && bases != nil, Release: tested.Release, Actions: []Profile{},
		Uncovered: sandbox.Uncovered(bases), Failing: tested.Failed, Scope: scope,
	}
	for _, base := range bases {
		p := profiler{Baseline: base, ctx: ctx, doors: doors}
		p.Profile = &Profile{
			Action: base.Action.Name, Scenario: base.Scenario.Name, Place: base.Location(), Flags: []Flag{},
		}
		p.checkState()
		waived := p.checkObligations()
		n := slices.IndexFunc(guarantees, func(g text.Guarantees) bool { return g.Name == base.Action.Name })
		p.flagSharedPath(guarantees[n])
		p.Misclassified, err = p.sixteenWorlds()
		if err != nil {
			return nil, err
		}
		isOpen := func(w Witness) bool { return !w.Closed && !w.Waived }
		for _, o := range p.Obligations {
			report.OK = report.OK && !slices.ContainsFunc(o.Witnesses, isOpen)
		}
		report.OK = report.OK && (p.Misclassified.Full == 0 || waived)
		worst, m := &report.Misclassified, p.Misclassified
		worst.Protocol = max(worst.Protocol, m.Protocol)
		worst.Boundary = max(worst.Boundary, m.Boundary)
		worst.Full = max(worst.Full, m.Full)
		report.Actions = append(report.Actions, *p.Profile)
	}
	return report, ctx.Err()
}

// profiler builds the profile of one baseline.
type profiler struct {
	*assure.Baseline
	*Profile
	ctx   context.Context
	doors conformance.Doors
}

// flagSharedPath flags a readback that may share a point of failure with the write.
func (p profiler) flagSharedPath(g text.Guarantees) {
	switch g.ReadbackPath {
	case "same":
		p.flag(SharedPath, "The readback asks the system that was written to, at the same address. "+
			"It detects a lost or false reply, but not a fault that affects both.")
	case "unknown":
		p.flag(SharedPath, "The readback may use the same path as the write, but a connector's address is not set here.")
	}
}

func (p profiler) flag(kind, message string) { p.Flags = append(p.Flags, Flag{kind, message}) }
