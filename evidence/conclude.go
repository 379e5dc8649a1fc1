package evidence

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// conclude holds all that was read against the last line.
func (c *check) conclude(last *line) error {
	number := c.lines.number
	head, err := ParseCheckpoint(last.Checkpoint)
	if err != nil {
		return at(fault(Unreadable, "the checkpoint cannot be read: %v", err), number)
	}
	if more, err := c.lines.next(); more != nil || errors.As(err, new(*Fault)) {
		return at(fault(Added, "this follows the checkpoint, so nothing signs it"), c.lines.number)
	} else if err != nil {
		return err
	}
	unsigned, altered := c.signed(last.Checkpoint, head.Text(), head.Origin), c.fits(head, last.Seal, number)
	if c.proved != nil && unsigned == nil && altered == nil {
		unsigned = c.signed(last.Seal, c.sealText(c.Subject), head.Origin)
	}
	c.Origin, c.Unaltered, c.Signed = head.Origin, altered == nil, unsigned == nil
	// A checkpoint that has been tampered with explains why the events do not fit it.
	if err := cmp.Or(at(unsigned, number), altered, c.belongs(head.Origin)); err != nil {
		return err
	}
	var longest int64
	for _, kept := range c.kept {
		if err := c.keeps(head, kept); err != nil {
			return err
		}
		longest = max(longest, kept.Size)
	}
	if c.proved == nil && c.kept != nil {
		c.Complete, c.Report.Kept = true, longest
	}
	c.Chained = c.broken == nil
	return c.broken
}

// signed checks that a note is this text, signed by a key of this log. One log's key must not speak for another.
func (c *check) signed(note, text, origin string) error {
	opened, err := Open(note, c.Keys)
	if err != nil {
		return err
	} else if opened != text {
		return fault(BadSignature, "its signature is for another text")
	}
	if _, err := Open(note, slices.DeleteFunc(slices.Clone(c.Keys), func(k Key) bool { return k.Name() != origin })); err != nil {
		return fault(Foreign, "it names the log %.100s, and the key that signed it is another log's", origin)
	}
	return nil
}

func (c *check) belongs(origin string) error {
	line := c.other
	if c.source != origin {
		line = c.first
	}
	if line == 0 {
		return nil
	}
	return at(fault(Foreign, "the source of this event is not %.100s", origin), line)
}

func (c *check) sealText(subject string) string {
	return SealText(subject, tlog.Hash(c.sealed.Sum(nil)))
}

func (c *check) fits(head Checkpoint, seal string, number int64) error {
	for _, p := range c.proved {
		if tlog.CheckRecord(p.proof, head.Size, head.Root, p.position, p.hash) != nil {
			return at(fault(Rewritten, "the proof of position %d does not lead to the checkpoint", p.position), p.line)
		}
	}
	switch subject := strings.Split(seal+"\n", "\n")[1]; {
	case c.proved != nil && !strings.HasPrefix(seal, c.sealText(subject)+"\n"):
		return fault(Rewritten, "these are not the lines that the seal stands for: some were changed, removed or reordered")
	case c.proved != nil:
		c.Subject = subject
	case seal != "":
		return at(fault(Added, "an export has no seal"), number)
	case c.tree.size < head.Size:
		return at(fault(Removed, "the checkpoint is of %d events, and the newest %d of them are missing", head.Size, head.Size-c.tree.size), number)
	case c.tree.size > head.Size:
		return at(fault(Added, "the checkpoint is of %d events, and there are %d more", head.Size, c.tree.size-head.Size), number)
	case c.tree.root() != head.Root:
		return fault(Rewritten, "some event was changed together with its hash: the events do not add up to the checkpoint")
	}
	return c.chains.unexplained()
}

func (c *check) keeps(head Checkpoint, kept keptCheckpoint) error {
	// Short and Forked accuse the signer, so they must rest on its own signature.
	switch unsigned, _ := errors.AsType[*Fault](c.signed(kept.note, kept.Text(), kept.Origin)); {
	case kept.Origin != head.Origin:
		return fault(Foreign, "the kept checkpoint is of %.100s, and this is the log of %.100s", kept.Origin, head.Origin)
	case unsigned != nil && unsigned.Cause == Foreign:
		return fault(Foreign, "the kept checkpoint: %v; after a rotation, give the older key too", unsigned)
	case unsigned != nil:
		return fault(BadSignature, "the kept checkpoint: %v", unsigned)
	case c.proved != nil && kept.Size != head.Size:
		return nil // receipts do not have the events that lie between the two
	case kept.Size > head.Size:
		return fault(Short, "it has %d events, and the kept checkpoint shows that there were already %d", head.Size, kept.Size)
	case c.proved != nil && kept.Root != head.Root, c.proved == nil && kept.Root != c.roots[kept.Size]:
		return fault(Forked, "its first %d events are not those of the kept checkpoint: the log was rewritten, or restored from a backup", kept.Size)
	}
	return nil
}
