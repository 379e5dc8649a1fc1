package store

import "time"

// statement is a query with its arguments. Each row is scanned into dest, and then onRow is called, unless it is nil.
type statement struct {
	query      string
	args, dest []any
	onRow      func()
}

// conn is one connection to a database, with its prepared statements.
type conn interface {
	// begin starts a transaction with this statement. If it is empty, each flush may be a transaction of its own.
	begin(query string) error
	// send runs a statement after those that were sent before it, at the latest during the next flush.
	send(statement) error
	// flush waits for every statement that was sent.
	flush() error
	commit() error
	// rollback drops the statements that have not run, and ends the transaction. If it cannot, the connection is broken.
	rollback()
	// allowSlow gives the rest of the transaction a longer timeout for each statement, and for each pause between two.
	allowSlow(time.Duration)
	// ping finds out whether the connection is broken.
	ping()
	// isBroken reports whether the connection must not be used again.
	isBroken() bool
	// hasResponded reports whether the database has answered in this transaction. No commit is sent until it has.
	hasResponded() bool
	close()
}

// transact runs op in a transaction, which is rolled back if op fails or panics.
func transact(c conn, begin string, op func(conn) error) error {
	committed := false
	defer func() {
		if !committed {
			c.rollback()
		}
	}()
	if err := c.begin(begin); err != nil {
		return err
	}
	if err := op(c); err != nil {
		return err
	}
	err := c.commit()
	committed = err == nil
	return err
}
