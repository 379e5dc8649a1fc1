package evidence

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"

	"golang.org/x/mod/sumdb/tlog"
)

// Verifier verifies an export, or the receipts of one intent, using only public keys.
type Verifier struct {
	// Keys are the keys that you trust. Each is valid only for the log that it is named after. One of them must have
	// signed the checkpoint.
	Keys []Key
	// Kept is the concatenation of checkpoints that you obtained earlier in a way that you trust. One of Keys must have
	// signed each. Without a kept checkpoint, Verify cannot detect that the holder of the signing key removed the
	// newest events.
	Kept string
	// Visit, if set, is called with each entry as it is read. The signature has not been verified at that point.
	Visit func(Entry) error
}

// Report says what verification established. After a fault, the checks that were not reached are false.
type Report struct {
	Origin string `json:"origin,omitempty"`
	// Subject is set for receipts.
	Subject  string `json:"subject,omitempty"`
	Events   int64  `json:"events"`
	Attempts int64  `json:"attempts"`
	// Passkeys counts the approvals that are signed with a passkey.
	Passkeys int64 `json:"passkeys,omitempty"`
	// Erased counts the events whose content has been erased.
	Erased int64 `json:"erased"`

	// Unaltered is true if the lines match their checkpoint exactly.
	Unaltered bool `json:"unaltered"`
	// Signed is true if one of the keys signed that checkpoint.
	Signed bool `json:"signed"`
	// Complete is true if the export has all the events of the kept checkpoints, and Kept is the number of those
	// events. Receipts are never complete: a proof shows that an event is in the log, but not that there are no others.
	Complete bool  `json:"complete"`
	Kept     int64 `json:"kept,omitempty"`
	// Chained is true if every attempt has its candidate, decision, approvals and gate, and every passkey signature is
	// valid.
	Chained bool `json:"chained"`

	Fault *Fault `json:"fault,omitempty"`
}

// Verify verifies an export in one pass. The error is either the report's Fault, or an error from the reader or from
// Visit.
func (v Verifier) Verify(export io.Reader) (Report, error) {
	c := &verification{Verifier: v, lines: newLineReader(export), chains: newChainChecker(), sealHash: sha256.New()}
	err := c.run()
	c.Fault, _ = errors.AsType[*Fault](err)
	return c.Report, err
}

// verification holds the state of one call of Verify.
type verification struct {
	Verifier
	Report
	lines      *lineReader
	tree       tree
	chains     *chainChecker
	chainFault error // the first broken chain, which is reported only if every other check passes

	source                 string // the source of the first event
	firstLine, foreignLine int64  // the lines of that event, and of the first event with a different source

	kept  []keptCheckpoint
	roots map[int64]tlog.Hash // the tree's root at the size of each kept checkpoint

	// Receipts have inclusion proofs instead of the log's other events, and a seal over their lines. proofs is nil for
	// a full export.
	proofs   []inclusionProof
	sealHash hash.Hash
}

type inclusionProof struct {
	line, position int64
	hash           tlog.Hash
	proof          tlog.RecordProof
}

func (c *verification) run() (err error) {
	c.kept, err = parseKept(c.Verifier.Kept)
	if err != nil {
		return fault(Unreadable, "the kept checkpoint cannot be read: %v", err)
	}
	c.roots = map[int64]tlog.Hash{}
	for _, kept := range c.kept {
		c.roots[kept.Size] = c.tree.root()
	}
	for {
		l, err := c.lines.next()
		switch {
		case err != nil:
			return atLine(err, c.lines.number)
		case l == nil && c.lines.number == 0:
			return fault(Cut, "it is empty")
		case l == nil:
			return fault(Cut, "it ends after line %d without a checkpoint, so nothing in it is signed", c.lines.number)
		case l.Checkpoint != "":
			return c.finish(l)
		}
		if number := c.lines.number; l.Position != nil {
			err = atLine(c.addEntry(l), number)
		} else if c.proofs == nil {
			err = atLine(fault(Added, "a receipt appears among the events of an export"), number)
		}
		if err != nil {
			return err
		}
		if c.proofs != nil {
			c.sealHash.Write(c.lines.Bytes())
			c.sealHash.Write([]byte{'\n'})
		}
	}
}

func (c *verification) addEntry(l *line) error {
	entry := l.entry()
	if err := c.addToTree(entry); err != nil {
		return err
	}
	if tlog.RecordHash(entry.Event) != entry.Hash {
		return fault(Edited, "the event at position %d has been changed: it does not match its hash", entry.Position)
	}
	e, err := parseChainEvent(entry.Event)
	switch {
	case err != nil:
		return fault(Unreadable, "the event at position %d cannot be read: %v", entry.Position, err)
	case entry.Content != nil && (len(entry.Salt) != SaltSize || ContentDigest([SaltSize]byte(entry.Salt), entry.Content) != e.Data.Content):
		return fault(ContentEdited, "the content of %.60s has been changed: it does not match its digest", e.ID)
	case entry.Content == nil && e.Data.Content != "":
		c.Erased++
		c.chains.noteMissingContent(e, c.lines.number)
	}
	if c.firstLine == 0 {
		c.source, c.firstLine = e.Source, c.lines.number
	} else if c.foreignLine == 0 && e.Source != c.source {
		c.foreignLine = c.lines.number
	}
	c.Events++
	if e.kind == GatePassed {
		c.Attempts++
	}
	if e.kind == ApprovalGiven && e.Data.Passkey != nil {
		c.Passkeys++
	}
	c.chains.receipts = c.proofs != nil
	err = c.chains.add(e)
	if c.chainFault == nil {
		c.chainFault = atLine(err, c.lines.number)
	}
	if c.Visit == nil {
		return nil
	}
	return c.Visit(entry)
}

// addToTree checks that an entry has the next position, and adds it to the Merkle tree. For receipts, it stores the
// entry's proof instead.
func (c *verification) addToTree(entry Entry) error {
	switch due := c.tree.size; {
	case entry.Proof != nil && due == 0:
		// Chains are checked in line order, so that order must be the log's. Not even the signer may change it.
		if n := len(c.proofs); n > 0 && entry.Position <= c.proofs[n-1].position {
			return fault(Reordered, "position %d comes after position %d", entry.Position, c.proofs[n-1].position)
		}
		c.proofs = append(c.proofs, inclusionProof{c.lines.number, entry.Position, entry.Hash, entry.Proof})
		return nil
	case entry.Proof != nil || c.proofs != nil:
		return fault(Added, "receipts and an export are mixed here")
	case entry.Position < due:
		return fault(Added, "position %d appears twice", entry.Position)
	case entry.Position > due:
		for l, _ := c.lines.next(); l != nil; l, _ = c.lines.next() {
			if l.Position != nil && *l.Position == due {
				return fault(Reordered, "position %d belongs here, and is on line %d", due, c.lines.number)
			}
		}
		return fault(Removed, "position %d is missing; the next is %d", due, entry.Position)
	}
	c.tree.add(entry.Hash)
	if _, wanted := c.roots[c.tree.size]; wanted {
		c.roots[c.tree.size] = c.tree.root()
	}
	return nil
}
