// Package sql implements the kind of connector that runs one reviewed statement in PostgreSQL or SQLite. Each call has
// its own transaction, so nothing takes effect until COMMIT is sent, and only an unanswered COMMIT leaves doubt. Start
// with client.Do.
package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// CompileCondition compiles a rendered commit_if condition into a function that tests it against a value of the named
// variable. The implementation is in the package release/expr, which a connector may not import.
type CompileCondition func(rendered any, variable string) (test func(value any) (bool, error), err error)

// New returns the sql kind of connector.
func New(compile CompileCondition) *connector.Kind {
	return &connector.Kind{
		Name:       "sql",
		Fields:     []string{"query", "exec", "params", "max_rows", "commit_if"},
		Conditions: []string{"commit_if"},
		Nullable:   []string{"params", "max_rows"}, // otherwise later parameters would shift, and a limit would vanish
		Result:     map[string]string{"rows_affected": "int", "sqlstate": "string", "text": "string"},
		Open:       func(settings *yamlfile.Node) connector.Opened { return open(settings, compile) },
		Secret:     func(path, _ string) bool { return path == "password" }, // open finds the passwords in the url
		CheckCall:  checkCall,
		CheckRequest: func(request canon.Object) error {
			_, err := readCall(request)
			return err
		},
		RejectsArguments: func(result canon.Object) bool {
			state, _ := result["sqlstate"].(string)
			return hasAnyPrefix(state, dataException, tooManyRows, limitExceeded)
		},
		ProvesNoEffect: func(result canon.Object) (undone, busy bool) {
			state, _ := result["sqlstate"].(string)
			return result["ok"] == false && state != "", isRetryable(state)
		},
	}
}

// database is PostgreSQL or SQLite. Every error from it or its transactions must be either a [refusal] or a
// description, safe to show to an agent, of why no answer arrived.
type database interface {
	// begin starts a transaction. If read is true, the database itself must prevent writes.
	begin(ctx context.Context, read bool) (transaction, error)
	Close()
}

type transaction interface {
	// run executes the call's statement, and returns the number of rows that it changed or returned.
	run(ctx context.Context, c call, into *rows) (int64, error)
	// commit returns a refusal only if the transaction is known to have been rolled back.
	commit(ctx context.Context) error
	// end rolls back anything that was not committed, and resets the session for the next call.
	end()
}

// client is an opened connector.
type client struct {
	database
	maxReply int
	compile  CompileCondition
}

func (c client) Do(ctx context.Context, request canon.Object) connector.Outcome {
	call, err := readCall(request)
	mayCommit := func(any) (bool, error) { return true, nil }
	if err == nil && call.commitIf != nil {
		mayCommit, err = c.compile(call.commitIf, "result")
	}
	if err != nil {
		return connector.UnsentLocally(err.Error())
	}
	if ended := deadline.Err(ctx); ended != nil {
		return failure(connector.NotSent, safeError(ended))
	}
	tx, err := c.begin(ctx, call.read)
	if err != nil {
		return connector.Unsent(err.Error())
	}
	defer tx.end()
	result, err := c.execute(ctx, tx, call, mayCommit)
	if err != nil {
		return failure(connector.NotSent, err)
	}
	if !call.read {
		if err := tx.commit(ctx); err != nil {
			return failure(connector.Unanswered, fmt.Errorf("%w, after COMMIT was sent", err))
		}
	}
	return connector.Outcome{Delivery: connector.Answered, Result: result, Detail: fmt.Sprint("rows affected: ", result["rows_affected"])}
}

// execute runs the statement and returns its result, or an error if the transaction must not be committed.
func (c client) execute(ctx context.Context, tx transaction, call call, mayCommit func(any) (bool, error)) (canon.Object, error) {
	got := &rows{all: []any{}, maxRows: call.maxRows, bytesLeft: c.maxReply}
	count, err := tx.run(ctx, call, got)
	if err != nil {
		return nil, cmp.Or(safeError(ctx.Err()), err) // our own cancellation is not a database failure
	}
	if count > call.maxRows {
		return nil, refusal{tooManyRows, fmt.Sprintf("the statement affects %d rows, and max_rows is %d", count, call.maxRows)}
	}
	if count == 0 && call.needsRow() {
		return nil, refusal{noDataFound, `the statement matched no row; if that is a success, give commit_if: "true"`}
	}
	result := canon.Object{"ok": true, "body": got.all, "rows_affected": canon.Int(count), "sqlstate": success, "text": ""}
	holds, err := mayCommit(result)
	switch {
	case err != nil:
		return nil, refusal{assertFailure, "commit_if cannot be tested: " + err.Error()}
	case !holds:
		return nil, refusal{assertFailure, fmt.Sprint("commit_if does not hold: ", call.commitIf["that"])}
	}
	return result, safeError(deadline.Err(ctx))
}

// failure returns the outcome for an error. A refusal is an answer; any other error has the given delivery.
func failure(delivery connector.Delivery, err error) connector.Outcome {
	r, is := errors.AsType[refusal](err)
	if !is {
		return connector.Outcome{Delivery: delivery, Detail: err.Error()}
	}
	// The result has no rows and no count, so a readback cannot mistake it for an empty answer.
	return connector.Outcome{
		Delivery: connector.Answered, Detail: "rolled back, SQLSTATE " + r.state, TargetUnhealthy: isServerFailure(r.state),
		Result: canon.Object{"ok": false, "body": nil, "sqlstate": r.state, "text": r.text},
	}
}
