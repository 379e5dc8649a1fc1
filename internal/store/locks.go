package store

import (
	"hash/crc32"
	"hash/fnv"
	"slices"
)

// These are PostgreSQL advisory locks. SQLite has one writer and an exclusive write runs alone, so neither takes any.

// lock waits for other writes that hold any of these keys. To avoid deadlocks, an operation takes its locks in this
// order: its idempotency key or worker read; its run; an intent's consequence, fences and links, all at once; its case;
// and, at the commit, meters by name.
func (tx *ReadTx) lock(keys ...string) {
	if !tx.takesLocks {
		return
	}
	var numbers []int64
	for _, key := range keys {
		if key == "" || slices.Contains(tx.heldLocks, key) {
			continue
		}
		tx.heldLocks = append(tx.heldLocks, key)
		hash := fnv.New64a()
		hash.Write([]byte(key))
		numbers = append(numbers, int64(hash.Sum64()))
	}
	if len(numbers) == 0 {
		return
	}
	slices.Sort(numbers)
	tx.queueLocks(`pg_advisory_xact_lock(key)`, `bigint[]`, numbers)
}

// queueLocks queues a call of a lock function for each key in an array. The time is read again after the wait, so that
// this write's time is later than the previous holder's.
func (tx *ReadTx) queueLocks(call, arrayType string, keys any) {
	tx.now = new(int64)
	tx.startSample()
	tx.queueQuery(clockSQL+` FROM (SELECT count(`+call+`) FROM unnest($1::`+arrayType+`) AS key) AS locked`,
		[]any{keys}, []any{tx.now}, nil)
}

// Each grant and each person has a read-write lock. A decision or a gate shares the locks of the grants and people that
// it relies on, so a change to one of them waits for only those writes. The key of such a lock is a pair of numbers, and
// this is the first.
const authorityLocks = "1685024627"

// LockAuthority takes the exclusive lock on a grant or a person. Call it before changing them. It waits for the writes
// that rely on them, and blocks new ones until the transaction ends. A grant's lock covers its descendants, and a
// person's covers the grants that act for them.
func (tx *WriteTx) LockAuthority(id string) { tx.lockAuthority("pg_advisory_xact_lock", []string{id}) }

// ShareAuthority keeps a grant or a person from changing until the transaction ends. Call it before reading them.
func (tx *WriteTx) ShareAuthority(id string) { tx.shareAuthority(id) }

func (tx *ReadTx) shareAuthority(ids ...string) {
	isHeld := func(id string) bool { return id == "" || slices.Contains(tx.heldLocks, "authority "+id) }
	tx.lockAuthority("pg_advisory_xact_lock_shared", slices.DeleteFunc(slices.Clone(ids), isHeld))
}

func (tx *ReadTx) lockAuthority(function string, ids []string) {
	if !tx.takesLocks || len(ids) == 0 {
		return
	}
	var numbers []int32
	for _, id := range ids {
		tx.heldLocks = append(tx.heldLocks, "authority "+id)
		numbers = append(numbers, int32(crc32.ChecksumIEEE([]byte(id))>>1))
	}
	slices.Sort(numbers)
	tx.queueLocks(function+`(`+authorityLocks+`, key)`, `integer[]`, numbers)
}
