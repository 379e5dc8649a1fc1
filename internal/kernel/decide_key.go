package kernel

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// derivesKey reports whether an action's intents may take their key from their consequence. After lost history,
// a new intent then has the key of a forgotten one. That is safe if the readback finds the key before the send,
// or if the two must be one effect. Otherwise a target that deduplicates could drop a request that is really new.
func derivesKey(c *contract.Contract) bool {
	oneEffect := c.HasIdentity() && c.RepeatAfter == contract.Forever && (c.Effect == contract.Irreversible || c.Recovery.Readback)
	return oneEffect || c.ReadsBackByKey()
}

// idempotencyKey is the idempotency key of the intent that a decision admits. It never is that of an intent on record which
// may have had an effect, because such an intent is from then on the consequence's latest done or latest failed one.
func (d *decision) idempotencyKey() string {
	f := d.facts
	if f.Key == nil || !derivesKey(d.Action.Contract) {
		return d.params.Key
	}
	if d.keepsFailedKey() {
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
		if !mayRepeatWithin(d.Action.Contract, f.Now.Sub(loss.At)) { // its keys are not looked for any more, so they must not recur
			from["losses"] = canon.Int(int64(n + 1))
		}
	}
	return formatUUID(sha256.Sum256([]byte(f.Key.Digest(canon.Digest("key", from)))))
}

// keepsFailedKey reports whether the new intent takes over the key of the failed one before it. With no readback, only that
// key keeps the target from repeating a forgotten effect, and a request that was refused or never taken does not rule one out.
// The answer does not depend on the time of asking, so it is the same after another loss.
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

// formatUUID gives the form of a random UUID, which targets take most widely.
func formatUUID(b [sha256.Size]byte) string {
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}
