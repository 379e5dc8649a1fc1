package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// commit resets the connection if no answer comes, so that the COMMIT cannot arrive later.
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
		return unanswered(err)
	case refused == nil:
		return nil
	case ailing(refused.Code) || refused.Code == "40003": // such trouble may have come after the commit
		return fmt.Errorf("the database failed with SQLSTATE %s", refused.Code)
	}
	return fromPostgres(refused)
}

// sendCommit does not use Exec, which asks the server to cancel when ctx ends. A cancel ends
// the wait for a synchronous standby, and a readback would then verify what a failover can lose.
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
