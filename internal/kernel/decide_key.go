package kernel

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// derivesKey reports whether a contract's idempotency keys are derived from the consequence, and not random. After lost
// history, a new intent then gets the same key as the lost one. That is safe if the readback looks the key up before
// the send, or if the two intents must be the same effect. Otherwise a target that deduplicates could drop a request
// that is really new.
func derivesKey(c *contract.Contract) bool {
	oneEffect := c.HasIdentity() && c.RepeatAfter == contract.Forever &&
		(c.Effect == contract.Irreversible || c.Recovery.Readback)
	return oneEffect || c.ReadsBackByKey()
}

// idempotencyKey returns the key for the new intent. A derived key never equals that of a stored intent that may have
// had an effect, because it is derived from the ids of the consequence's latest done and latest failed intents.
func (d *decision) idempotencyKey() string {
	f := d.facts
	if f.Key == nil || !derivesKey(d.Action.Contract) {
		return d.params.Key
	}
	if d.keepsFailedKey() || d.failedKeyIsUnchecked() {
		return f.Failed.Key
	}
	from := canon.Object{"consequence": d.Normal.Consequence, "keying": d.Action.KeyDigest}
	if f.Earlier != nil {
		from["earlier"] = f.Earlier.ID
	}
	if f.Failed != nil {
		from["failed"] = f.Failed.ID
	}
	for n, loss := range f.Losses {
		if !mayRepeatWithin(d.Action.Contract, f.Now.Sub(loss.At)) {
			// Effects from that loss are no longer looked for, so their keys must not be used again.
			from["losses"] = canon.Int(int64(n + 1))
		}
	}
	return formatUUID(sha256.Sum256([]byte(f.Key.Digest(canon.Digest("key", from)))))
}

// keepsFailedKey reports whether the new intent reuses the key of the failed intent before it. Without a readback, only
// that key stops the target from repeating an effect in lost history, and a request that was refused or never delivered
// does not rule such an effect out. The result does not depend on the current time, so it is the same after another
// loss.
func (d *decision) keepsFailedKey() bool {
	f, failed := d.facts, d.facts.Failed
	if failed == nil || failed.IsErased() || f.Earlier != nil || failed.Loss.Count == 0 || failed.Loss.Count > len(f.Losses) {
		return false
	}
	r := failed.Terms.Recovery
	if r.Readback || r.DedupesFor == 0 || slices.ContainsFunc(failed.Attempts, Attempt.mayArrive) {
		return false
	}
	timeout := d.Action.Release.Connectors[d.Action.Execute.Connector()].Timeout
	keyExpires := f.Losses[failed.Loss.Count-1].At.Add(timeout + r.SettlesWithin + r.DedupesFor)
	return failed.CreatedAt.Before(keyExpires)
}

// failedKeyIsUnchecked reports whether lost history may have used the failed intent's key at a destination where nobody
// has looked for it. The failed intent was unsent when the history was lost, and was then sought only at its own
// destination. If the release has moved since, a forgotten intent may have replaced it and sent the same key to the new
// one. The new intent takes that key, so that the readback before its first send finds such an effect.
func (d *decision) failedKeyIsUnchecked() bool {
	failed := d.facts.Failed
	if failed == nil || failed.IsErased() || d.facts.Earlier != nil || d.lossExposure().At.IsZero() {
		return false
	}
	return failed.countAttempts(false) == 0 && failed.Poll.Finding != contract.Rejected &&
		!maps.Equal(failed.Terms.Destinations, d.Action.Destinations)
}

// formatUUID formats a hash as a version 4 UUID, which is the key format that most targets accept.
func formatUUID(b [sha256.Size]byte) string {
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}
