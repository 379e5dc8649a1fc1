package evidence

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"

	"golang.org/x/mod/sumdb/tlog"
)

// Verifier checks an export, or the receipts of one intent, with nothing but public keys.
type Verifier struct {
	// Keys are those that you trust, each for the log that it is named after. One must have signed.
	Keys []Key
	// Kept is the checkpoints that you got earlier by a way that you trust, one after another. One of Keys must have signed each.
	// Without one, the newest events may have been left out by whoever holds the signing key.
	Kept string
	// Visit, if it is set, gets each entry as it is read, which is before the signature is checked.
	Visit func(Entry) error
}

// Report is what has been shown of an export. After a fault, what was not reached is false.
type Report struct {
	Origin string `json:"origin,omitempty"`
	// Subject is set for receipts.
	Subject  string `json:"subject,omitempty"`
	Events   int64  `json:"events"`
	Attempts int64  `json:"attempts"`
	// Passkeys counts the approvals that a passkey has signed.
	Passkeys int64 `json:"passkeys,omitempty"`
	// Erased counts the events whose content has been erased.
	Erased int64 `json:"erased"`

	// Unaltered says that it is exactly what its checkpoint stands for.
	Unaltered bool `json:"unaltered"`
	// Signed says that one of the keys has signed that checkpoint.
	Signed bool `json:"signed"`
	// Complete says that it has all the events of the kept checkpoints, which are Kept.
	// Receipts never are: a proof shows that an event is in the log, and not that no other is.
	Complete bool  `json:"complete"`
	Kept     int64 `json:"kept,omitempty"`
	// Chained says that every attempt has its candidate, decision, approvals and gate, and that every passkey's signature is good.
	Chained bool `json:"chained"`

	Fault *Fault `json:"fault,omitempty"`
}

// Verify reads an export once. The error is the report's Fault, or a failure to read.
func (v Verifier) Verify(export io.Reader) (Report, error) {
	c := &check{Verifier: v, lines: newLines(export), chains: newChains(), sealed: sha256.New()}
	err := c.run()
	c.Fault, _ = errors.AsType[*Fault](err)
	return c.Report, err
}

// check is one reading of an export.
type check struct {
	Verifier
	Report
	lines  *lines
	tree   tree
	chains *chains
	broken error // the first broken chain, which counts only if all else holds

	source       string // of the first event
	first, other int64  // the line of that event, and of the first with another source

	kept  []keptCheckpoint
	roots map[int64]tlog.Hash // at the size of each

	// Receipts have proofs in place of the other events, and a seal over their lines.
	proved []proved
	sealed hash.Hash
}

type proved struct {
	line, position int64
	hash           tlog.Hash
	proof          tlog.RecordProof
}

func (c *check) run() (err error) {
	if c.kept, err = parseKept(c.Verifier.Kept); err != nil {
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
			return at(err, c.lines.number)
		case l == nil && c.lines.number == 0:
			return fault(Cut, "it is empty")
		case l == nil:
			return fault(Cut, "it ends after line %d without a checkpoint, so nothing in it is signed", c.lines.number)
		case l.Checkpoint != "":
			return c.conclude(l)
		}
		if number := c.lines.number; l.Position != nil {
			err = at(c.take(l), number)
		} else if c.proved == nil {
			err = at(fault(Added, "a receipt stands among the events of an export"), number)
		}
		if err != nil {
			return err
		}
		if c.proved != nil {
			c.sealed.Write(c.lines.Bytes())
			c.sealed.Write([]byte{'\n'})
		}
	}
}

func (c *check) take(l *line) error {
	entry := l.entry()
	if err := c.place(entry); err != nil {
		return err
	}
	if tlog.RecordHash(entry.Event) != entry.Hash {
		return fault(Edited, "the event at position %d has been changed: it does not fit its hash", entry.Position)
	}
	e, err := parseLink(entry.Event)
	switch {
	case err != nil:
		return fault(Unreadable, "the event at position %d cannot be read: %v", entry.Position, err)
	case entry.Content != nil && (len(entry.Salt) != SaltSize || ContentDigest([SaltSize]byte(entry.Salt), entry.Content) != e.Data.Content):
		return fault(ContentEdited, "the content of %.60s has been changed: it does not fit its digest", e.ID)
	case entry.Content == nil && e.Data.Content != "":
		c.Erased++
		c.chains.lacksContent(e, c.lines.number)
	}
	if c.first == 0 {
		c.source, c.first = e.Source, c.lines.number
	} else if c.other == 0 && e.Source != c.source {
		c.other = c.lines.number
	}
	c.Events++
	if e.kind == GatePassed {
		c.Attempts++
	}
	if e.kind == ApprovalGiven && e.Data.Passkey != nil {
		c.Passkeys++
	}
	c.chains.excerpt = c.proved != nil
	if err := c.chains.follow(e); c.broken == nil {
		c.broken = at(err, c.lines.number)
	}
	if c.Visit == nil {
		return nil
	}
	return c.Visit(entry)
}

// place checks that an entry is the next, and takes it into the tree.
func (c *check) place(entry Entry) error {
	switch due := c.tree.size; {
	case entry.Proof != nil && due == 0:
		// The chain is followed in the order of the lines, so not even the signer may choose that.
		if n := len(c.proved); n > 0 && entry.Position <= c.proved[n-1].position {
			return fault(Reordered, "position %d comes after position %d", entry.Position, c.proved[n-1].position)
		}
		c.proved = append(c.proved, proved{c.lines.number, entry.Position, entry.Hash, entry.Proof})
		return nil
	case entry.Proof != nil || c.proved != nil:
		return fault(Added, "receipts and an export are mixed here")
	case entry.Position < due:
		return fault(Added, "position %d comes a second time", entry.Position)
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
