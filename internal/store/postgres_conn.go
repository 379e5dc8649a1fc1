package store

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// pgConn is a connection to PostgreSQL. All the statements between two flushes share one round trip. Its calls take no
// context, because the [timeoutConn] limits each of them.
type pgConn struct {
	*pgx.Conn
	pooled  bool
	timeout atomic.Int64 // of its socket
	batch   *pgx.Batch
	// explicit is true if the transaction had a BEGIN. responded is true once the server has answered in it.
	explicit, responded bool
	// unreplicated is true if a commit did not wait for the synchronous standby.
	unreplicated bool
	// unusable is true if the connection is still open, but must not be used again.
	unusable bool
}

const beginSnapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

func (p *pgConn) begin(query string) error {
	if p.pooled {
		query = cmp.Or(query, beginSnapshot)
	}
	p.batch, p.explicit, p.responded, p.unreplicated = nil, query != "", false, false
	p.setTimeout(timeouts.silence)
	if p.explicit {
		p.queue(query)
	}
	if p.pooled {
		p.configure()
	}
	return nil
}

// configure makes commits synchronous, sets timeouts for locks and idle transactions, and checks that the server is a
// primary. The settings last for the session or, behind a pooler, for the transaction.
func (p *pgConn) configure() {
	const query = `SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean,
		set_config('lock_timeout', $2, $1), set_config('idle_in_transaction_session_timeout', '15s', $1),
		CASE WHEN current_setting('synchronous_commit') <> 'remote_apply' THEN set_config('synchronous_commit', 'on', $1) END`
	p.queue(query, p.pooled, milliseconds(timeouts.lock)).QueryRow(func(row pgx.Row) error {
		var readOnly bool
		err := row.Scan(&readOnly, nil, nil, nil)
		if readOnly {
			return errReadOnly
		}
		return err
	})
}

func milliseconds(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func (p *pgConn) allowSlow(timeout time.Duration) {
	p.setTimeout(timeout)
	p.queue(`SELECT set_config('idle_in_transaction_session_timeout', $1, true)`, milliseconds(timeout))
}

func (p *pgConn) queue(query string, args ...any) *pgx.QueuedQuery {
	if p.batch == nil {
		p.batch = &pgx.Batch{}
	}
	return p.batch.Queue(query, args...)
}

func (p *pgConn) send(s statement) error {
	queued := p.queue(s.query, s.args...)
	if s.dest == nil {
		return nil
	}
	queued.Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := rows.Scan(s.dest...); err != nil {
				return err
			}
			p.responded = true
			if s.onRow != nil {
				s.onRow()
			}
		}
		return rows.Err()
	})
	return nil
}

func (p *pgConn) flush() error {
	batch := p.batch
	if batch == nil {
		return nil
	}
	p.batch = nil
	err := classify(p.SendBatch(context.Background(), batch).Close())
	switch {
	case err == nil:
		p.responded = true
	case p.IsClosed():
		return classifyDisconnect(err)
	case errors.Is(err, errReadOnly):
		p.unusable = true
	}
	return err
}

func (p *pgConn) commit() error {
	if !p.explicit {
		return p.flush()
	}
	if !p.responded { // otherwise a connection that was already dead would make the commit's outcome unknown
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.queue("COMMIT")
	err := p.flush()
	if err == nil && p.unreplicated {
		return errNoStandby
	}
	return err
}

func (p *pgConn) rollback() {
	p.batch = nil
	if p.IsClosed() || !p.PgConn().IsBusy() && p.PgConn().TxStatus() == 'I' {
		return
	}
	_, err := p.Exec(context.Background(), "ROLLBACK")
	p.unusable = p.unusable || err != nil
}

func (p *pgConn) ping() {
	p.setTimeout(timeouts.ping)
	defer p.setTimeout(timeouts.silence)
	p.unusable = p.Ping(context.Background()) != nil
}

func (p *pgConn) isBroken() bool     { return p.unusable || p.IsClosed() }
func (p *pgConn) hasResponded() bool { return p.responded }
func (p *pgConn) close()             { _ = p.Close(context.Background()) }
