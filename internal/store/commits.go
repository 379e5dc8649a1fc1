package store

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// Commit identifies an acknowledged write, so that [ReadTx.HasCommit] can tell later whether the database has lost it.
type Commit struct {
	// Subject and Event identify its last event, if it had one.
	Subject string `json:"subject,omitempty"`
	Event   string `json:"event,omitempty"`
	// LogSize and LogRoot are set if it extended the log.
	LogSize int64     `json:"log_size,omitzero"`
	LogRoot tlog.Hash `json:"log_root,omitzero"`
}

// HasCommit reports whether the database has a commit's event, and whether its log still starts with the commit's log.
func (tx *ReadTx) HasCommit(c Commit) (bool, error) {
	if c.Event != "" {
		var found bool
		var body []byte
		err := tx.query(`SELECT body FROM events WHERE subject = $1`, []any{c.Subject}, []any{&body}, func() {
			found = found || bytes.Contains(body, []byte(c.Event))
		})
		if err != nil || !found {
			return false, err
		}
	}
	if c.LogSize == 0 {
		return true, nil
	}
	root, err := tlog.TreeHash(c.LogSize, tx)
	if errors.Is(err, ErrMissingHash) {
		return false, nil
	}
	return root == c.LogRoot, err
}

// ErrUnverified refuses a write to a PostgreSQL server that has not yet been checked for lost commits.
var ErrUnverified = errors.New("the database has restarted or failed over, and is being checked for lost commits")

// maxVerificationWait is how long a write waits for that check.
const maxVerificationWait = 10 * time.Second

// commitTracker tracks the latest commits of this process. A database loses commits only from the end of its history,
// so if it has these, it has all that came before them.
type commitTracker struct {
	mu sync.Mutex
	// acks counts acknowledged commits. It shows which of them were acknowledged before a write began.
	acks   int64
	latest []ack
	// revocations is emptied by [Store.TakeRevocations].
	revocations []Revocation
	// server is the PostgreSQL server that has been verified. While it is empty, any is accepted.
	server string
	// verified is closed and replaced at each verification.
	verified chan struct{}
	// verificationNeeded receives when a write has reached another server.
	verificationNeeded chan struct{}
	// precondition, unless it is nil, must pass before any write.
	precondition atomic.Pointer[func() error]
}

// ack is an acknowledged commit.
type ack struct {
	Commit
	number int64
	server string
}

func newCommitTracker() *commitTracker {
	return &commitTracker{verified: make(chan struct{}), verificationNeeded: make(chan struct{}, 1)}
}

// serverIdentityQuery gives a new result when PostgreSQL restarts, when another server answers, and when the tables
// are restored.
const serverIdentityQuery = `SELECT date_part('epoch', pg_postmaster_start_time())::text || ' ' || 'events'::regclass::oid::text`

// writeChecked is [Store.write] after the precondition. If the server is unverified, it asks for the check, waits for
// it, and tries once more.
func (s *Store) writeChecked(ctx context.Context, mode writeMode, op func(*WriteTx) error) error {
	c := s.commits
	if check := c.precondition.Load(); check != nil {
		if err := (*check)(); err != nil {
			return err
		}
	}
	c.mu.Lock()
	verified := c.verified
	c.mu.Unlock()
	err := s.write(ctx, mode, op)
	if !errors.Is(err, ErrUnverified) {
		return err
	}
	notifyOne(c.verificationNeeded)
	select {
	case <-verified:
		return s.write(ctx, mode, op)
	case <-time.After(maxVerificationWait):
	case <-ctx.Done():
	}
	return err
}

// runOnVerifiedServer runs op, and fails an ordinary write with [ErrUnverified] on a server that is not accepted. The
// query for the server shares the round trip of op's first read, so op never sees data from such a server.
func (tx *WriteTx) runOnVerifiedServer(mode writeMode, op func(*WriteTx) error) error {
	if !tx.store.shared {
		return tx.result(op(tx))
	}
	check := func() {
		if mode == writeOrdinary && tx.server != "" && !tx.store.commits.accepts(tx.server) {
			tx.err = ErrUnverified
		}
	}
	tx.queueQuery(serverIdentityQuery, nil, []any{&tx.server}, check)
	err := op(tx)
	if tx.server == "" {
		_ = tx.flush() // result returns any error
	}
	check() // again, because another server may have been verified meanwhile
	return tx.result(err)
}

// accepts reports whether ordinary writes may run on a server. They may not while a commit that was made on an earlier
// server has yet to be looked for.
func (c *commitTracker) accepts(server string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	isFromOther := func(a ack) bool { return a.server != server }
	return c.server == "" || c.server == server && !slices.ContainsFunc(c.latest, isFromOther)
}

func (c *commitTracker) ackCount() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.acks
}

// record tracks a committed transaction. It replaces the commits on the same server that were acknowledged before the
// transaction began, since a database that has this one has those too.
func (c *commitTracker) record(tx *WriteTx, acksBefore int64) {
	if tx.commit == (Commit{}) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acks++
	c.latest = slices.DeleteFunc(c.latest, func(a ack) bool { return a.number <= acksBefore && a.server == tx.server })
	c.latest = append(c.latest, ack{tx.commit, c.acks, tx.server})
	c.revocations = append(c.revocations, revocationsIn(tx.events, tx.commit)...)
}

// LatestCommits returns the latest commits of this process. A database that has all of them has every commit that the
// process has made.
func (s *Store) LatestCommits() (all []Commit) {
	s.commits.mu.Lock()
	defer s.commits.mu.Unlock()
	for _, a := range s.commits.latest {
		all = append(all, a.Commit)
	}
	return all
}

// SetPrecondition makes [Store.Write] and [Store.WriteExclusive] call check first, and fail with its error.
func (s *Store) SetPrecondition(check func() error) { s.commits.precondition.Store(&check) }

// VerificationNeeded receives when a write is waiting for [Store.MarkVerified].
func (s *Store) VerificationNeeded() <-chan struct{} { return s.commits.verificationNeeded }

// WriteUnverified is [Store.Write] for the check for lost commits. It runs on any server, and skips the precondition.
func (s *Store) WriteUnverified(ctx context.Context, op func(*WriteTx) error) error {
	return s.write(ctx, writeUnverified, op)
}

// Server identifies the PostgreSQL server that answers, and reports whether ordinary writes may run there. On SQLite the
// id is empty.
func (tx *ReadTx) Server() (id string, verified bool, err error) {
	if tx.store.shared && !tx.inWrite { // a write has queued it already
		tx.queueQuery(serverIdentityQuery, nil, []any{&tx.server}, nil)
	}
	if err := tx.flush(); err != nil {
		return "", false, err
	}
	return tx.server, tx.store.commits.accepts(tx.server), nil
}

// MarkVerified lets ordinary writes run on this server and on no other. The found commits then count as made there. The
// lost ones are forgotten, so the caller must have recorded their loss.
func (s *Store) MarkVerified(server string, found, lost []Commit) {
	c := s.commits
	c.mu.Lock()
	defer c.mu.Unlock()
	checked := slices.Concat(found, lost)
	c.latest = slices.DeleteFunc(c.latest, func(a ack) bool { return slices.Contains(checked, a.Commit) })
	for _, commit := range found {
		c.acks++
		c.latest = append(c.latest, ack{commit, c.acks, server})
	}
	close(c.verified)
	c.server, c.verified = server, make(chan struct{})
}
