package sql

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// No timeout limits a COMMIT in PostgreSQL. If a synchronous standby is down, the transaction waits for it
// indefinitely, already committed but not yet visible. It keeps its locks until it is visible, even if the client has
// disconnected. So each change takes an advisory lock for its intent, and while that lock is held, a missing row does
// not prove that the change failed. The lock belongs to the transaction, so it works through PgBouncer in transaction
// mode.

// lockKey returns an intent's advisory lock key. It must never change, since replicas and workers of different versions
// must agree on it.
func lockKey(intent string) int64 {
	sum := sha256.Sum256([]byte("doorsill/v1/sql-lock\n" + intent))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// lockIntent returns the SQL, to append to BEGIN, that takes an intent's lock. The lock is shared, so that an attempt
// never waits for an earlier one.
func lockIntent(intent string) string {
	return fmt.Sprintf("; SELECT pg_catalog.pg_advisory_xact_lock_shared(%d)", lockKey(intent))
}

// confirmAbsence implements [connector.Opened.ConfirmAbsence]. It runs in its own transaction, so that the readback's
// snapshot is taken after it at every isolation level.
func confirmAbsence(intent string, call func(canon.Object) connector.Outcome) error {
	const query = "SELECT pg_catalog.pg_is_in_recovery() AS standby, pg_catalog.pg_try_advisory_xact_lock(%d) AS ended"
	outcome := call(canon.Object{"query": fmt.Sprintf(query, lockKey(intent))})
	rows, _ := outcome.Result["body"].([]any)
	if len(rows) != 1 {
		return fmt.Errorf("the database did not say whether the transaction has ended (%s)", outcome.Detail)
	}
	row, _ := rows[0].(canon.Object)
	switch {
	case row["standby"] != false:
		return errors.New("the database is a standby, which may lag")
	case row["ended"] != true:
		return errors.New("the transaction has not ended, as when its COMMIT waits for a synchronous standby")
	}
	return nil
}
