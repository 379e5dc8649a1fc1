package store

import (
	"hash/crc32"
	"slices"
)

// Each grant and each person has a read-write lock. A decision or a gate shares those of the grants and
// people that it relies on, so a change to one of them waits for those writes alone, and not for all.
// They are PostgreSQL's locks of two numbers, and this is the first.
const authorityLocks = "1685024627"

// LockAuthority waits for the writes that rely on a grant or a person, and keeps others waiting until the
// transaction ends. The lock of a grant covers its descendants, and that of a person the grants that act for them.
func (tx *txn) LockAuthority(id string) { tx.lockAuthority("pg_advisory_xact_lock", []string{id}) }

// ShareAuthority keeps these grants and people from changing until the transaction ends. Call it before reading them.
func (tx *txn) ShareAuthority(ids ...string) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" || slices.Contains(tx.heldLocks, "authority "+id) })
	tx.lockAuthority("pg_advisory_xact_lock_shared", ids)
}

func (tx *txn) lockAuthority(function string, ids []string) {
	if !tx.takesLocks || len(ids) == 0 {
		return
	}
	var numbers []int32
	for _, id := range ids {
		tx.heldLocks = append(tx.heldLocks, "authority "+id)
		numbers = append(numbers, int32(crc32.ChecksumIEEE([]byte(id))>>1))
	}
	slices.Sort(numbers)
	tx.now = new(int64) // whoever held the lock must not seem to come after us
	tx.queueQuery(clockSQL+` FROM (SELECT count(`+function+`(`+authorityLocks+`, key)) FROM unnest($1::integer[]) AS key) AS locked`, []any{numbers}, []any{tx.now}, nil)
}
