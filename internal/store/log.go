package store

import (
	"errors"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/evidence"
)

// The log is a Merkle tree over the events. Each row has the hash of its event, followed by the hash of each subtree
// that the event completes. An event is "sequenced" once it has a position in the log.

// LockLog waits for any other write that extends the log or erases content. Take it before any other lock.
func (tx *WriteTx) LockLog() {
	tx.lock("log")
	_ = tx.flush() // the next read or the commit returns any error
}

// LogSize returns the number of events in the log.
func (tx *ReadTx) LogSize() (int64, error) {
	return queryValue[int64](tx, `SELECT position + 1 FROM log ORDER BY position DESC LIMIT 1`)
}

// CountUnsequenced counts the committed events that are not yet in the log, up to a limit.
func (tx *ReadTx) CountUnsequenced(limit int) (int64, error) {
	return queryValue[int64](tx, `SELECT count(*) FROM (`+unsequencedSQL+` LIMIT $1) AS waiting`, limit)
}

// On PostgreSQL events can commit out of order, so the gaps table lists the numbers that the log has passed over.
const (
	lastSequencedSQL = `SELECT coalesce(max(event), 0) FROM log`
	unsequencedSQL   = `SELECT event AS seq FROM gaps g WHERE EXISTS (SELECT 1 FROM events WHERE seq = g.event) UNION ALL SELECT seq FROM events WHERE seq > (` + lastSequencedSQL + `)`
)

// ErrMissingHash means that the log is shorter than expected, or damaged. The transaction may go on after it.
var ErrMissingHash = errors.New("the log lacks one of its hashes")

// ReadHashes implements [tlog.HashReader] for the log. It returns [ErrMissingHash] if a hash is not stored.
func (tx *ReadTx) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		position := (n+1)<<level - 1
		if tx.logHashes[position] == nil {
			tx.logHashes[position], err = queryValue[[]byte](tx, `SELECT hashes FROM log WHERE position = $1`, position)
			if err != nil {
				return nil, err
			}
		}
		row := tx.logHashes[position]
		if len(row) != (bits.TrailingZeros64(uint64(position+1))+1)*tlog.HashSize {
			return nil, ErrMissingHash
		}
		hashes = append(hashes, tlog.Hash(row[level*tlog.HashSize:]))
	}
	return hashes, nil
}

// LogHead returns the unsigned checkpoint of the log as it is stored, or [ErrMissingHash].
func (tx *ReadTx) LogHead() (evidence.Checkpoint, error) {
	size, err := tx.LogSize()
	if err != nil {
		return evidence.Checkpoint{}, err
	}
	root, err := tlog.TreeHash(size, tx)
	return evidence.Checkpoint{Origin: tx.store.origin, Size: size, Root: root}, err
}

// ExtendLog appends up to limit of the oldest unsequenced events to the log, and returns how many. The caller must hold
// [WriteTx.LockLog], and store a new checkpoint in the same transaction.
func (tx *WriteTx) ExtendLog(limit int) (int, error) {
	size, err := tx.LogSize()
	if err != nil {
		return 0, err
	}
	last, err := queryValue[int64](tx.ReadTx, lastSequencedSQL)
	if err != nil {
		return 0, err
	}
	var seq int64
	var body []byte
	var seqs []int64
	var leaves []tlog.Hash
	counts := decisionCounts{}
	err = tx.query(`SELECT * FROM (SELECT event, (SELECT body FROM events WHERE seq = event) AS body FROM gaps) AS late WHERE body IS NOT NULL
		UNION ALL SELECT * FROM (SELECT seq, body FROM events WHERE seq > $2 ORDER BY seq LIMIT $1) AS fresh ORDER BY 1 LIMIT $1`,
		[]any{limit, last}, []any{&seq, &body}, func() {
			seqs = append(seqs, seq)
			leaves = append(leaves, tlog.RecordHash(body))
			counts.add(body)
		})
	if err != nil || len(seqs) == 0 {
		return 0, err
	}
	counts.save(tx)

	var rows []any
	for n, seq := range seqs {
		position := size + int64(n)
		hashes, err := tlog.StoredHashesForRecordHash(position, leaves[n], tx)
		if err != nil {
			return 0, err
		}
		for _, hash := range hashes {
			tx.logHashes[position] = append(tx.logHashes[position], hash[:]...)
		}
		rows = append(rows, position, seq, tx.logHashes[position])
		if seq < last {
			tx.exec(`DELETE FROM gaps WHERE event = $1`, seq)
		}
		for skipped := last + 1; skipped < seq; skipped++ {
			tx.exec(`INSERT INTO gaps (event) VALUES ($1)`, skipped)
		}
		last = max(last, seq)
	}
	tx.insert("log", "position, event, hashes", rows)
	tx.commit.LogSize = size + int64(len(seqs))
	tx.commit.LogRoot, err = tlog.TreeHash(tx.commit.LogSize, tx)
	return len(seqs), err
}

// Checkpoint returns the last signed checkpoint, or "" if there is none. The caller must verify its signature.
func (tx *ReadTx) Checkpoint() (string, error) { return tx.setting("checkpoint") }

// SetCheckpoint stores a signed checkpoint, which must be that of [ReadTx.LogHead].
func (tx *WriteTx) SetCheckpoint(signed string) { tx.putSetting("checkpoint", signed) }

// SigningKeys returns the public key of every key that has signed for this database, oldest first.
func (tx *ReadTx) SigningKeys() ([]string, error) {
	return queryColumn[string](tx, `SELECT public_key FROM signing_keys ORDER BY added_at`)
}

// AddSigningKey stores the public key of a key that will sign. It must not be stored yet.
func (tx *WriteTx) AddSigningKey(public string) {
	tx.exec(`INSERT INTO signing_keys (public_key, added_at) VALUES ($1, $2)`, public, micros(tx.Now()))
}

// maxPageBytes is the size of content at which a page of log entries is cut short.
const maxPageBytes = 4 << 20

// LogEntries returns up to limit entries, from a position on. With content, a page may be cut short by its size, so only
// an empty one means that the log has ended.
func (tx *ReadTx) LogEntries(from int64, limit int, withoutContent bool) ([]evidence.Entry, error) {
	const joined = ` FROM log l JOIN events e ON e.seq = l.event WHERE l.position >= $1 ORDER BY l.position LIMIT $2`
	if withoutContent {
		return tx.logEntries(`SELECT l.position, l.hashes, e.body, NULL, NULL`+joined, from, limit)
	}
	sizes, err := queryColumn[int64](tx, `SELECT coalesce(length(e.content), 0)`+joined, from, limit)
	if err != nil {
		return nil, err
	}
	count := 0
	for total := int64(0); count < len(sizes) && total < maxPageBytes; count++ {
		total += sizes[count]
	}
	return tx.logEntries(`SELECT l.position, l.hashes, e.body, e.salt, e.content`+joined, from, count)
}

// LogEntriesOf returns one subject's entries in order, with their content. Unsequenced events are missing.
func (tx *ReadTx) LogEntriesOf(subject string) ([]evidence.Entry, error) {
	return tx.logEntries(`SELECT l.position, l.hashes, e.body, e.salt, e.content FROM events e JOIN log l ON l.event = e.seq WHERE e.subject = $1 ORDER BY l.position`, subject)
}

// logEntries gives each entry the hash that it was sequenced with, so that a verifier detects a later change to its row.
func (tx *ReadTx) logEntries(query string, args ...any) (all []evidence.Entry, err error) {
	var position int64
	var hashes, body, salt, content []byte
	err = tx.query(query, args, []any{&position, &hashes, &body, &salt, &content}, func() {
		e := evidence.Entry{Position: position, Event: body, Salt: salt, Content: content}
		copy(e.Hash[:], hashes)
		all = append(all, e)
	})
	return all, err
}
