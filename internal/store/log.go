package store

import (
	"errors"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/evidence"
)

// LockLog waits for whoever else extends the log or erases. It comes before any other lock.
func (tx *txn) LockLog() {
	tx.lock("log")
	tx.flush()
}

// LogSize is how many events have their place in the log.
func (tx *txn) LogSize() int64 {
	return first(queryColumn[int64](tx, `SELECT position + 1 FROM log ORDER BY position DESC LIMIT 1`))
}

// CountUnsequenced counts the committed events that have no place yet, up to a limit.
func (tx *txn) CountUnsequenced(limit int) int64 {
	return first(queryColumn[int64](tx, `SELECT count(*) FROM (`+unsequencedSQL+` LIMIT $1) AS waiting`, limit))
}

// On PostgreSQL events commit out of their order, so the numbers that the log has passed over are listed as gaps.
const (
	lastSequencedSQL = `SELECT coalesce(max(event), 0) FROM log`
	unsequencedSQL   = `SELECT event AS seq FROM gaps g WHERE EXISTS (SELECT 1 FROM events WHERE seq = g.event) UNION ALL SELECT seq FROM events WHERE seq > (` + lastSequencedSQL + `)`
)

// Tree is the log's Merkle tree, within one transaction. Each row of the log has
// its event's hash, then that of each subtree which the event completes.
type Tree struct {
	tx   *txn
	rows map[int64][]byte
}

// Tree gives the log's tree.
func (tx *txn) Tree() Tree { return Tree{tx, map[int64][]byte{}} }

var ErrMissingHash = errors.New("the log lacks one of its hashes")

// ReadHashes is that of [tlog.HashReader].
func (t Tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		position := (n+1)<<level - 1
		if t.rows[position] == nil {
			t.rows[position] = first(queryColumn[[]byte](t.tx, `SELECT hashes FROM log WHERE position = $1`, position))
		}
		if len(t.rows[position]) != (bits.TrailingZeros64(uint64(position+1))+1)*tlog.HashSize {
			return nil, ErrMissingHash
		}
		hashes = append(hashes, tlog.Hash(t.rows[position][level*tlog.HashSize:]))
	}
	return hashes, nil
}

// Head is the checkpoint of the log as it stands.
func (t Tree) Head() (c evidence.Checkpoint, err error) {
	c.Origin, c.Size = t.tx.store.origin, t.tx.LogSize()
	c.Root, err = tlog.TreeHash(c.Size, t)
	return c, err
}

// Extend gives the oldest events that have no place the next ones, and says how many.
func (t Tree) Extend(limit int) (int, error) {
	tx, size := t.tx, t.tx.LogSize()
	var seq int64
	var body []byte
	var events []int64
	var rows []any
	var leaves []tlog.Hash
	counted, last := decisionCounts{}, first(queryColumn[int64](tx, lastSequencedSQL))
	tx.query(`SELECT * FROM (SELECT event, (SELECT body FROM events WHERE seq = event) AS body FROM gaps) AS late WHERE body IS NOT NULL
		UNION ALL SELECT * FROM (SELECT seq, body FROM events WHERE seq > $2 ORDER BY seq LIMIT $1) AS fresh ORDER BY 1 LIMIT $1`,
		[]any{limit, last}, []any{&seq, &body}, func() {
			events, leaves = append(events, seq), append(leaves, tlog.RecordHash(body))
			counted.add(body)
		})
	counted.save(tx)
	for n, leaf := range leaves {
		position := size + int64(n)
		hashes, err := tlog.StoredHashesForRecordHash(position, leaf, t)
		if err != nil {
			return 0, err
		}
		for _, hash := range hashes {
			t.rows[position] = append(t.rows[position], hash[:]...)
		}
		rows = append(rows, position, events[n], t.rows[position])
		if events[n] < last {
			tx.exec(`DELETE FROM gaps WHERE event = $1`, events[n])
		}
		for last < events[n] {
			last++
			if last < events[n] {
				tx.exec(`INSERT INTO gaps (event) VALUES ($1)`, last)
			}
		}
	}
	tx.insert("log", "position, event, hashes", rows)
	if len(leaves) == 0 {
		return 0, nil
	}
	var err error
	tx.commit.LogSize = size + int64(len(leaves))
	tx.commit.LogRoot, err = tlog.TreeHash(tx.commit.LogSize, t)
	return len(leaves), err
}

// Checkpoint is the note that was last signed of the log, or empty.
func (tx *txn) Checkpoint() string { return tx.setting("checkpoint") }

// SetCheckpoint keeps the signed note of the log as it stands.
func (tx *txn) SetCheckpoint(signed string) { tx.putSetting("checkpoint", signed) }

// Origin names this installation.
func (s *Store) Origin() string { return s.origin }

// maxPageBytes is how many bytes of content a page of entries stops at.
const maxPageBytes = 4 << 20

// LogEntries is a page of the log from a position. Unless they are bare, they have their content.
func (tx *txn) LogEntries(from int64, limit int, bare bool) []evidence.Entry {
	const joined = ` FROM log l JOIN events e ON e.seq = l.event WHERE l.position >= $1 ORDER BY l.position LIMIT $2`
	if bare {
		return tx.entries(`SELECT l.position, l.hashes, e.body, NULL, NULL`+joined, from, limit)
	}
	sizes := queryColumn[int64](tx, `SELECT coalesce(length(e.content), 0)`+joined, from, limit)
	limit = 0
	for total := int64(0); limit < len(sizes) && total < maxPageBytes; limit++ {
		total += sizes[limit]
	}
	return tx.entries(`SELECT l.position, l.hashes, e.body, e.salt, e.content`+joined, from, limit)
}

// LogEntriesOf is the entries of one subject.
func (tx *txn) LogEntriesOf(subject string) []evidence.Entry {
	return tx.entries(`SELECT l.position, l.hashes, e.body, e.salt, e.content FROM events e JOIN log l ON l.event = e.seq WHERE e.subject = $1 ORDER BY l.position`, subject)
}

// entries gives each the hash that it was sequenced with, so that a later change to its row shows.
func (tx *txn) entries(query string, args ...any) (all []evidence.Entry) {
	var position int64
	var hashes, body, salt, content []byte
	tx.query(query, args, []any{&position, &hashes, &body, &salt, &content}, func() {
		e := evidence.Entry{Position: position, Event: body, Salt: salt, Content: content}
		copy(e.Hash[:], hashes)
		all = append(all, e)
	})
	return all
}
