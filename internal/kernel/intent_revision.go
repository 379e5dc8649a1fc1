package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// ReviewerView is an intent as a person is shown it, with the revision that their answer can name.
func ReviewerView(i *Intent, now time.Time) *api.Intent {
	v := View(i, FullyVisible)
	v.Revision = i.revision(i.isUnsettled(now))
	return v
}

// isUnsettled reports whether an attempt in doubt may still arrive.
func (i *Intent) isUnsettled(now time.Time) bool { return now.Before(i.settlesAt(Attempt.inDoubt)) }

// revision stands for all that a person's answer depends on. It leaves out other people's approvals, attempts
// that were never delivered and readbacks that found nothing, so that routine progress does not refuse an answer.
func (i *Intent) revision(unsettled bool) string {
	shown := canon.Object{"digest": i.Digest(), "quorums": i.Quorums, "remarks": i.Binding.Remarks, "unsettled": unsettled}
	var attempts []any
	for _, a := range i.deliveredAttempts() {
		attempts = append(attempts, []any{a.GatedAt.UTC().Format(time.RFC3339Nano), string(a.Class), a.Late})
	}
	shown["attempts"] = attempts
	if !i.isWaiting() {
		shown["state"], shown["since"] = string(i.State), i.Since.UTC().Format(time.RFC3339Nano)
	}
	if i.readbackFoundEffect() {
		shown["finding"] = string(i.Watch.Finding)
	}
	return canon.Digest("revision", shown)[len("sha256:"):][:16]
}

// deliveredAttempts is the attempts that the target may have acted on.
func (i *Intent) deliveredAttempts() []Attempt {
	return slices.DeleteFunc(slices.Clone(i.Attempts), func(a Attempt) bool { return a.Class == contract.NotSent || a.Class == contract.Busy })
}

// readbackFoundEffect reports whether the last readback found some trace of an effect.
func (i *Intent) readbackFoundEffect() bool {
	return slices.Contains([]contract.Finding{contract.Applied, contract.Pending, contract.Diverged}, i.Watch.Finding)
}

// CheckRevision refuses an answer that was given to another revision of the intent. An empty one names none.
// That its attempts have settled since is no change, except to [Resolve].
func (i *Intent) CheckRevision(revision string) error {
	if revision == "" || revision == i.revision(true) || revision == i.revision(false) {
		return nil
	}
	return Conflictf("%s has changed since you looked, and is now %s (attempts made: %d); look at it again", i.ID, i.State, len(i.Attempts))
}
