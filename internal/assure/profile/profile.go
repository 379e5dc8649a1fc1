// Package profile finds what a protocol cannot know. It holds a proposal and its credential
// fixed, and changes one fact at a time. A change that alters the right decision is a witness
// that no check of the exchange alone could be right, so something else must own that fact.
package profile

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/release"
)

// Scope is what a profile does not claim.
const Scope = "Only the facts that were flipped are covered, in the worlds of these scenarios. Another fact may matter, and a fixture may be wrong about its system."

// Report is the profile of a release.
type Report struct {
	OK      bool      `json:"ok"`
	Release string    `json:"release"`
	Actions []Profile `json:"actions"`
	// Misclassified has, for each rule, the most that it gets wrong of any action's sixteen worlds.
	Misclassified Misclassified `json:"misclassified"`
	Uncovered     []string      `json:"uncovered"`
	Failing       int           `json:"failing_scenarios"`
	Scope         string        `json:"scope"`
}

// Profile is that of one proposal.
type Profile struct {
	Action   string `json:"action"`
	Scenario string `json:"scenario"`
	Place    string `json:"place"`
	// Flipped is how many facts were tried.
	Flipped       int           `json:"flipped"`
	Obligations   []Obligation  `json:"obligations"`
	Flags         []Flag        `json:"flags"`
	Misclassified Misclassified `json:"misclassified"`
}

// Obligation is something that must be so, and that the exchange cannot show.
type Obligation struct {
	Name string `json:"obligation"`
	// Protocol is all that a sound exchange guarantees of it.
	Protocol  string    `json:"protocol_guarantees"`
	Owner     string    `json:"owner"`
	Evidence  string    `json:"closing_evidence"`
	Witnesses []Witness `json:"witnesses"`
}

// Witness is one flip that alters the right decision.
type Witness struct {
	Flip string `json:"flip"`
	// Outcome is what came of it, and Closed says that this was right by the ledger.
	Outcome string `json:"outcome"`
	Closed  bool   `json:"closed"`
	Waived  bool   `json:"waived,omitzero"`
}

// Flag is a weakness that the boundary cannot mend by itself.
type Flag struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

// The kinds of flag.
const (
	UnguardedWindow = "unguarded_window"
	SharedPath      = "shared_path"
)

// Run profiles the proposals that have an effect in the passing scenarios. R is the release with its real destinations.
func Run(ctx context.Context, r *release.Release, stage *assure.Stage, tested *assure.Report, waivers ...conformance.Waiver) (*Report, error) {
	guarantees, err := text.GuaranteesOf(r)
	if err != nil {
		return nil, err
	}
	bases, doors := stage.Bases(ctx, tested), conformance.Open(stage, waivers...)
	defer doors.Close()
	report := &Report{OK: tested.OK && bases != nil, Release: tested.Release, Actions: []Profile{}, Uncovered: stage.Uncovered(bases), Failing: tested.Failed, Scope: Scope}
	for _, base := range bases {
		s := subject{Base: base, ctx: ctx, stage: stage, doors: doors, Profile: &Profile{Action: base.Action.Name, Scenario: base.Scenario.Name, Place: base.Place(), Flags: []Flag{}}}
		s.flipState()
		excused := s.flipTheRest()
		s.flagPath(guarantees[slices.IndexFunc(guarantees, func(g text.Guarantees) bool { return g.Name == base.Action.Name })])
		if s.Misclassified, err = s.sixteenWorlds(); err != nil {
			return nil, err
		}
		for _, o := range s.Obligations {
			report.OK = report.OK && !slices.ContainsFunc(o.Witnesses, func(w Witness) bool { return !w.Closed && !w.Waived })
		}
		report.OK = report.OK && (s.Misclassified.Full == 0 || excused)
		worst, m := &report.Misclassified, s.Misclassified
		worst.Protocol, worst.Boundary, worst.Full = max(worst.Protocol, m.Protocol), max(worst.Boundary, m.Boundary), max(worst.Full, m.Full)
		report.Actions = append(report.Actions, *s.Profile)
	}
	return report, ctx.Err()
}

// subject is one proposal while it is profiled.
type subject struct {
	*assure.Base
	*Profile
	ctx   context.Context
	stage *assure.Stage
	doors conformance.Doors
}

func (s subject) flagPath(g text.Guarantees) {
	switch g.ReadbackPath {
	case "same":
		s.flag(SharedPath, "The readback asks the system that was written to, at the same address. It catches a lost or false reply, and not a fault that the two share.")
	case "unknown":
		s.flag(SharedPath, "The readback may go by the same path as the write; the address of a connector is not set here.")
	}
}

func (s subject) flag(kind, message string) { s.Flags = append(s.Flags, Flag{kind, message}) }
