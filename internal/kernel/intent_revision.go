package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// ReviewerView returns the full view of an intent for a person, with the revision to quote in their answer.
func ReviewerView(i *Intent, now time.Time) *api.Intent {
	v := View(i, FullyVisible)
	v.Revision = i.revision(i.isUnsettled(now))
	return v
}

// isUnsettled reports whether an attempt in doubt may still arrive.
func (i *Intent) isUnsettled(now time.Time) bool { return now.Before(i.settlesAt(Attempt.inDoubt)) }

// revision returns a digest of everything that a person's answer depends on. It leaves out other people's approvals,
// undelivered attempts and readbacks that found nothing, so that routine progress does not invalidate an answer.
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
		shown["finding"] = string(i.Poll.Finding)
	}
	return canon.Digest("revision", shown)[len("sha256:"):][:16]
}

// deliveredAttempts returns the attempts that the target may have acted on.
func (i *Intent) deliveredAttempts() []Attempt {
	return slices.DeleteFunc(slices.Clone(i.Attempts), Attempt.didNothing)
}

// readbackFoundEffect reports whether the last readback found some trace of an effect.
func (i *Intent) readbackFoundEffect() bool {
	return slices.Contains([]contract.Finding{contract.Applied, contract.Pending, contract.Diverged}, i.Poll.Finding)
}

// CheckRevision returns a conflict if the intent has changed since the person saw this revision. An empty revision is
// accepted. Attempts that have settled since then do not count as a change here, although they do for [Resolve].
func (i *Intent) CheckRevision(revision string) error {
	if revision == "" || revision == i.revision(true) || revision == i.revision(false) {
		return nil
	}
	return Conflictf("%s has changed since you looked, and is now %s (attempts made: %d); look at it again",
		i.ID, i.State, len(i.Attempts))
}
