package evidence

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// finish checks everything that was read against the checkpoint on the last line, and fills in the report.
func (c *verification) finish(last *line) error {
	number := c.lines.number
	head, err := ParseCheckpoint(last.Checkpoint)
	if err != nil {
		return atLine(fault(Unreadable, "the checkpoint cannot be read: %v", err), number)
	}
	more, err := c.lines.next()
	if more != nil || errors.As(err, new(*Fault)) {
		return atLine(fault(Added, "this follows the checkpoint, so nothing signs it"), c.lines.number)
	}
	if err != nil {
		return err
	}
	unsigned := c.checkSignature(last.Checkpoint, head.Text(), head.Origin)
	altered := c.checkMatches(head, last.Seal, number)
	if c.proofs != nil && unsigned == nil && altered == nil {
		unsigned = c.checkSignature(last.Seal, c.sealText(c.Subject), head.Origin)
	}
	c.Origin, c.Unaltered, c.Signed = head.Origin, altered == nil, unsigned == nil
	// Report a bad signature first, because a modified checkpoint would also explain why the events do not match it.
	if err := cmp.Or(atLine(unsigned, number), altered, c.checkSource(head.Origin)); err != nil {
		return err
	}
	var longest int64
	for _, kept := range c.kept {
		if err := c.checkKept(head, kept); err != nil {
			return err
		}
		longest = max(longest, kept.Size)
	}
	if c.proofs == nil && c.kept != nil {
		c.Complete, c.Report.Kept = true, longest
	}
	c.Chained = c.chainFault == nil
	return c.chainFault
}

// checkSignature checks that a note has this text and is signed by a key of this log. A trusted key of a different log
// is not accepted.
func (c *verification) checkSignature(note, text, origin string) error {
	opened, err := Open(note, c.Keys)
	if err != nil {
		return err
	}
	if opened != text {
		return fault(BadSignature, "its signature is for another text")
	}
	ownKeys := slices.DeleteFunc(slices.Clone(c.Keys), func(k Key) bool { return k.Name() != origin })
	if _, err := Open(note, ownKeys); err != nil {
		return fault(Foreign, "it names the log %.100s, and the key that signed it is another log's", origin)
	}
	return nil
}

// checkSource checks that every event has the checkpoint's origin as its source.
func (c *verification) checkSource(origin string) error {
	line := c.foreignLine
	if c.source != origin {
		line = c.firstLine
	}
	if line == 0 {
		return nil
	}
	return atLine(fault(Foreign, "the source of this event is not %.100s", origin), line)
}

func (c *verification) sealText(subject string) string {
	return SealText(subject, tlog.Hash(c.sealHash.Sum(nil)))
}

// checkMatches checks that the events, or the proofs and seal of receipts, match the checkpoint.
func (c *verification) checkMatches(head Checkpoint, seal string, number int64) error {
	for _, p := range c.proofs {
		if tlog.CheckRecord(p.proof, head.Size, head.Root, p.position, p.hash) != nil {
			return atLine(fault(Rewritten, "the proof of position %d does not lead to the checkpoint", p.position), p.line)
		}
	}
	switch subject := strings.Split(seal+"\n", "\n")[1]; {
	case c.proofs != nil && !strings.HasPrefix(seal, c.sealText(subject)+"\n"):
		return fault(Rewritten, "the lines do not match the seal: some were changed, removed or reordered")
	case c.proofs != nil:
		c.Subject = subject
	case seal != "":
		return atLine(fault(Added, "an export has no seal"), number)
	case c.tree.size < head.Size:
		return atLine(fault(Removed, "the checkpoint is of %d events, and the newest %d of them are missing", head.Size, head.Size-c.tree.size), number)
	case c.tree.size > head.Size:
		return atLine(fault(Added, "the checkpoint is of %d events, and there are %d more", head.Size, c.tree.size-head.Size), number)
	case c.tree.root() != head.Root:
		return fault(Rewritten, "some event was changed together with its hash: the events do not match the checkpoint")
	}
	return c.chains.checkMissingContent()
}

// checkKept checks that the log extends a checkpoint that the caller kept.
func (c *verification) checkKept(head Checkpoint, kept keptCheckpoint) error {
	// The faults Short and Forked blame the signer, so report them only if the kept checkpoint has a valid signature.
	unsigned, _ := errors.AsType[*Fault](c.checkSignature(kept.note, kept.Text(), kept.Origin))
	switch {
	case kept.Origin != head.Origin:
		return fault(Foreign, "the kept checkpoint is of %.100s, and this is the log of %.100s", kept.Origin, head.Origin)
	case unsigned != nil && unsigned.Cause == Foreign:
		return fault(Foreign, "the kept checkpoint: %v; after a rotation, give the older key too", unsigned)
	case unsigned != nil:
		return fault(BadSignature, "the kept checkpoint: %v", unsigned)
	case c.proofs != nil && kept.Size != head.Size:
		return nil // receipts do not have the events that lie between the two
	case kept.Size > head.Size:
		return fault(Short, "it has %d events, and the kept checkpoint shows that there were already %d", head.Size, kept.Size)
	case c.proofs != nil && kept.Root != head.Root, c.proofs == nil && kept.Root != c.roots[kept.Size]:
		return fault(Forked, "its first %d events are not those of the kept checkpoint: the log was rewritten, or restored from a backup", kept.Size)
	}
	return nil
}
