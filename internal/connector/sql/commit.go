package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// commit resets the connection if no answer arrives, so that the COMMIT cannot reach the server later.
func (tx *postgresTx) commit(ctx context.Context) error {
	deadline.Arm(ctx, tx.Conn())
	refused, err := tx.sendCommit(ctx)
	if err == nil {
		deadline.Disarm(tx.Conn())
	} else {
		deadline.Close(tx.Conn())
		_ = tx.Close(ctx)
	}
	fatal, is := errors.AsType[*pgconn.PgError](err)
	switch {
	case is:
		return fmt.Errorf("the database failed with SQLSTATE %s", fatal.Code)
	case err != nil:
		return safeError(err)
	case refused == nil:
		return nil
	case isServerFailure(refused.Code) || refused.Code == "40003": // the commit may have succeeded before this error
		return fmt.Errorf("the database failed with SQLSTATE %s", refused.Code)
	}
	return fromPostgres(refused)
}

// sendCommit sends COMMIT, and returns the server's error if it answered with one. It avoids Exec, which asks the
// server to cancel when ctx ends. Cancelling ends the wait for a synchronous standby, and a readback would then verify
// a change that a failover could lose.
func (tx *postgresTx) sendCommit(ctx context.Context) (refused *pgconn.PgError, err error) {
	tx.Frontend().SendQuery(&pgproto3.Query{String: "COMMIT"})
	err = tx.Frontend().Flush()
	for err == nil {
		var message pgproto3.BackendMessage
		message, err = tx.ReceiveMessage(ctx)
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			refused = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.ReadyForQuery:
			return refused, nil
		}
	}
	return nil, err
}
