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

// Commit identifies an acknowledged write, so that [txn.HasCommit] can tell later whether the database has lost it.
type Commit struct {
	// Subject and Event are those of its last event, if it had one.
	Subject string `json:"subject,omitempty"`
	Event   string `json:"event,omitempty"`
	// LogSize and LogRoot are set if it extended the log.
	LogSize int64     `json:"log_size,omitzero"`
	LogRoot tlog.Hash `json:"log_root,omitzero"`
}

// HasCommit reports whether the database holds a commit.
func (tx *txn) HasCommit(c Commit) bool {
	found := c.Event == ""
	if !found {
		var body []byte
		tx.query(`SELECT body FROM events WHERE subject = $1`, []any{c.Subject}, []any{&body}, func() {
			found = found || bytes.Contains(body, []byte(c.Event))
		})
	}
	if !found || c.LogSize == 0 {
		return found
	}
	root, err := tlog.TreeHash(c.LogSize, tx.Tree())
	return err == nil && root == c.LogRoot
}

// ErrUnverified refuses a write to a PostgreSQL server that has not yet been checked for lost commits.
var ErrUnverified = errors.New("the database has restarted or failed over, and is being checked for lost commits")

// maxVerificationWait is how long a write waits for that check.
const maxVerificationWait = 10 * time.Second

// commitTracker tracks the latest commits of this process. A database loses commits only from
// the end of its history, so if it has these, it has all that came before them.
type commitTracker struct {
	mu sync.Mutex
	// acks counts acknowledgements, which orders a write after those that were acknowledged before it began.
	acks   int64
	latest []ack
	// revocations is those that have yet to be taken.
	revocations []Revocation
	// server is the PostgreSQL server that has been verified. While it is empty, any is accepted.
	server string
	// verified is closed, and replaced, at each verification.
	verified chan struct{}
	// verificationNeeded receives when a write has met another server.
	verificationNeeded chan struct{}
	// precondition, unless nil, must pass before any write.
	precondition atomic.Pointer[func() error]
}

type ack struct {
	Commit
	number int64
	server string
}

func newCommitTracker() *commitTracker {
	return &commitTracker{verified: make(chan struct{}), verificationNeeded: make(chan struct{}, 1)}
}

// serverIdentityQuery changes when PostgreSQL restarts, when another server answers, and when the tables are restored.
const serverIdentityQuery = `SELECT date_part('epoch', pg_postmaster_start_time())::text || ' ' || 'events'::regclass::oid::text`

// tracked is [Store.commit], and notes the commit. An ordinary write, which may pass the gate, runs only on the
// verified server. An exclusive one passes no gate, and runs on any, so that a halt or a revocation never waits.
func (s *Store) tracked(ctx context.Context, exclusive bool, op func(*txn) error) func() error {
	if check := s.commits.precondition.Load(); check != nil {
		if err := (*check)(); err != nil {
			return func() error { return err }
		}
	}
	wait, verified := s.trackedOnce(ctx, exclusive, !exclusive, op)
	return func() error {
		err := wait()
		if !errors.Is(err, ErrUnverified) {
			return err
		}
		notifyOne(s.commits.verificationNeeded)
		select {
		case <-verified:
		case <-time.After(maxVerificationWait):
			return err
		case <-ctx.Done():
			return err
		}
		wait, _ = s.trackedOnce(ctx, exclusive, true, op)
		return wait()
	}
}

func (s *Store) trackedOnce(ctx context.Context, exclusive, guarded bool, op func(*txn) error) (wait func() error, verified <-chan struct{}) {
	c := s.commits
	c.mu.Lock()
	began, verified := c.acks, c.verified
	c.mu.Unlock()
	var made ack
	var revoked []Revocation
	committed := s.commit(ctx, exclusive, func(tx *txn) error {
		if s.shared {
			tx.queueQuery(serverIdentityQuery, nil, []any{&tx.server}, nil)
		}
		// The answer shares the round trip of the operation's first read. On the wrong server, even a panic means nothing.
		err := tx.guard(op)
		if s.shared && tx.server == "" {
			tx.flush()
		}
		if guarded && tx.server != "" && !c.accepts(tx.server) {
			err = ErrUnverified
		}
		made, revoked = ack{Commit: tx.commit, server: tx.server}, revocationsIn(tx.events, tx.commit)
		return err
	})
	return func() error {
		err := committed()
		if err == nil && made.Commit != (Commit{}) {
			c.record(made, began, revoked)
		}
		return err
	}, verified
}

// accepts is also false while a commit on an earlier server has yet to be looked for.
func (c *commitTracker) accepts(server string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.server == "" || c.server == server && !slices.ContainsFunc(c.latest, func(a ack) bool { return a.server != server })
}

func (c *commitTracker) record(made ack, began int64, revoked []Revocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acks++
	made.number = c.acks
	c.latest = slices.DeleteFunc(c.latest, func(a ack) bool { return a.number <= began && a.server == made.server })
	c.latest, c.revocations = append(c.latest, made), append(c.revocations, revoked...)
}

// LatestCommits gives commits of this process such that a database which has them all has every one.
func (s *Store) LatestCommits() (all []Commit) {
	s.commits.mu.Lock()
	defer s.commits.mu.Unlock()
	for _, a := range s.commits.latest {
		all = append(all, a.Commit)
	}
	return all
}

// SetPrecondition has every write fail while check does.
func (s *Store) SetPrecondition(check func() error) { s.commits.precondition.Store(&check) }

// VerificationNeeded receives when a write is waiting for [Store.MarkVerified].
func (s *Store) VerificationNeeded() <-chan struct{} { return s.commits.verificationNeeded }

// WriteUnverified is [Store.Write] for the check itself.
func (s *Store) txWriteUnverified(ctx context.Context, op func(*txn) error) error {
	wait, _ := s.trackedOnce(ctx, false, false, op)
	return wait()
}

// Server identifies the PostgreSQL server that answers, and says whether ordinary writes may run there.
func (tx *txn) Server() (id string, verified bool) {
	if tx.store.shared && !tx.writes {
		tx.queueQuery(serverIdentityQuery, nil, []any{&tx.server}, nil)
	}
	tx.flush()
	return tx.server, tx.store.commits.accepts(tx.server)
}

// MarkVerified lets ordinary writes run on this server, and on no other. The found commits
// count as made there from now on. The lost ones have been dealt with, and are forgotten.
func (s *Store) MarkVerified(server string, found, lost []Commit) {
	c := s.commits
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = slices.DeleteFunc(c.latest, func(a ack) bool { return slices.Contains(found, a.Commit) || slices.Contains(lost, a.Commit) })
	for _, commit := range found {
		c.acks++
		c.latest = append(c.latest, ack{commit, c.acks, server})
	}
	close(c.verified)
	c.server, c.verified = server, make(chan struct{})
}
