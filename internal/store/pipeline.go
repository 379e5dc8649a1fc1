package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// pipeline is a connection to PostgreSQL. All the statements between two flushes share one round trip.
type pipeline struct {
	*pgx.Conn
	batch *pgx.Batch
	// heard says that the server has answered since the last transaction ended.
	heard bool
}

func (p *pipeline) send(s statement) error {
	if s.query == commit && !p.heard { // a commit on a dead connection could not be told from one that was lost
		if err := p.flush(); err != nil {
			return err
		}
	}
	if p.batch == nil {
		p.batch = &pgx.Batch{}
	}
	if queued := p.batch.Queue(s.query, s.args...); s.into != nil {
		queued.Query(func(rows pgx.Rows) error {
			for rows.Next() {
				if err := rows.Scan(s.into...); err != nil {
					return err
				}
				if p.heard = true; s.row != nil {
					s.row()
				}
			}
			return rows.Err()
		})
	}
	return nil
}

func (p *pipeline) flush() error {
	batch := p.batch
	if p.batch = nil; batch == nil {
		return nil
	}
	results := p.SendBatch(context.Background(), batch)
	err := results.Close()
	p.heard = err == nil && p.PgConn().TxStatus() != 'I' || err != nil && p.heard
	return err
}

func (p *pipeline) rollback() (err error) {
	if p.batch, p.heard = nil, false; p.IsClosed() || p.PgConn().IsBusy() || p.PgConn().TxStatus() != 'I' {
		_, err = p.Exec(context.Background(), "ROLLBACK")
	}
	return err
}

func (p *pipeline) dead() bool { return p.IsClosed() && !p.heard }

func (p *pipeline) close() { _ = p.Close(context.Background()) }
