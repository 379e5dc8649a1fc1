package kernel_test

import (
	"bytes"
	"errors"
	"slices"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// replay checks that replaying the export gives the same decisions, and that each intent converts to a scenario.
func (w *world) replay(export []byte, entries []evidence.Entry) {
	counts := map[evidence.Type]int{}
	for _, entry := range entries {
		counts[must(evidence.ParseEvent(entry.Event)).Type]++
	}
	same := func(under string, o replay.Options) {
		o.Load, o.Keys = w.options(), keys.Verifiers(w.Store.Origin())
		report, err := replay.Replay(w.t.Context(), bytes.NewReader(export), o)
		if errors.Is(err, replay.ErrNoDecisions) && counts[evidence.DecisionMade] == 0 {
			return
		}
		defer func() { must(0, must(report, err).Close()) }()
		if report.Same+report.Erased+min(report.Changed, report.Inexact) != counts[evidence.DecisionMade] ||
			report.Erased > 0 && counts[evidence.ContentErased] == 0 {
			w.t.Errorf("under %s, a replay gives %s\n%s",
				under, canon.Encode(report), canon.Encode(slices.Collect(report.Changes())))
		}
	}
	same("the releases that governed", replay.Options{})
	if counts[evidence.ReleaseActivated] == 1 {
		same("its release", replay.Options{Release: w.Releases().Active()})
		same("an equivalent release", replay.Options{Release: w.equivalentRelease()})
	}
	if counts[evidence.ContentErased] > 0 {
		return
	}
	archive := must(replay.Open(w.t.Context(), bytes.NewReader(export), replay.Options{Load: w.options()}))
	defer func() { must(0, archive.Close()) }()
	for _, id := range w.intents {
		if s, err := archive.Scenario(w.t.Context(), id); err != nil && counts[evidence.DatabaseRestored] == 0 {
			w.t.Error(err)
		} else if !s.Whole {
			w.t.Logf("the scenario of %s ends with its decision", w.intentLabel(id))
		}
	}
}

// equivalentRelease returns a release with the same meaning, but with different contract digests, keys and budget
// names. A replay under it cannot reuse recorded values, and must compute them itself.
func (w *world) equivalentRelease() *release.Release {
	document := canon.Value(w.document).(canon.Object)
	for _, action := range document["actions"].(canon.Object) {
		action.(canon.Object)["input"].(canon.Object)["maxProperties"] = 1000
	}
	budgets, _ := document["budgets"].([]any)
	for _, budget := range budgets {
		budget.(canon.Object)["name"] = "new-" + canon.Text(budget.(canon.Object)["name"])
	}
	return must(release.Parse("doorsill.yaml", canon.Bytes(document), w.options()))
}
