package sql

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
)

// sqlite is the path of a database. Each call opens the file again, so that it inherits no session and notices if the
// file was replaced.
type sqlite string

func (sqlite) Close() {}

func (path sqlite) begin(ctx context.Context, read bool) (transaction, error) {
	// Even a read opens the file for writing if it can, because only then can SQLite roll back the incomplete commit of
	// a process that died.
	conn, err := sqlite3.OpenFlags(osfile.SQLiteURI(string(path)), sqlite3.OPEN_URI|sqlite3.OPEN_READWRITE)
	if err != nil && read {
		conn, err = sqlite3.OpenFlags(osfile.SQLiteURI(string(path)), sqlite3.OPEN_URI|sqlite3.OPEN_READONLY)
	}
	if err != nil {
		if _, err := os.Stat(string(path)); errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New("the database's file does not exist")
		}
		return nil, errors.New("the database's file cannot be opened")
	}
	// On macOS, only fullfsync makes the disk flush its cache.
	begin := "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; BEGIN IMMEDIATE"
	if read {
		begin = "PRAGMA query_only = ON; BEGIN"
	}
	conn.SetInterrupt(ctx)
	tx := sqliteTx{conn}
	err = conn.BusyTimeout(24 * time.Hour) // ctx ends the wait
	if err == nil {
		err = conn.Exec(begin)
	}
	if err == nil {
		err = conn.SetAuthorizer(confine)
	}
	if err != nil {
		tx.end()
		return nil, fromSQLite(err)
	}
	return tx, nil
}

// confine is an authorizer that keeps a statement from using another file, or changing the settings or the transaction.
// SQLite itself rejects VACUUM inside a transaction.
func confine(action sqlite3.AuthorizerActionCode, _, _, _, _ string) sqlite3.AuthorizerReturnCode {
	switch action {
	case sqlite3.AUTH_ATTACH, sqlite3.AUTH_DETACH, sqlite3.AUTH_PRAGMA, sqlite3.AUTH_TRANSACTION, sqlite3.AUTH_SAVEPOINT:
		return sqlite3.AUTH_DENY
	}
	return sqlite3.AUTH_OK
}

// sqliteTx is interrupted by the context that began it.
type sqliteTx struct{ *sqlite3.Conn }

func (tx sqliteTx) run(_ context.Context, c call, into *rows) (count int64, err error) {
	defer func() {
		p := recover()
		if fmt.Sprint(p) == "sqlite3: out of memory" { // the library reports this by panicking
			err = refusal{limitExceeded, "the statement needs more memory than SQLite has here"}
		} else if p != nil {
			panic(p)
		}
		err = fromSQLite(err)
	}()
	stmt, tail, err := tx.Prepare(c.statement)
	if err != nil {
		return 0, err
	}
	defer stmt.Close()
	if stmt == nil || len(tokens(tail)) > 0 { // SQLite compiles only the first
		return 0, refusal{syntaxError, "a call runs one statement"}
	}
	names, err := columns(stmt.ColumnCount(), stmt.ColumnName)
	err = cmp.Or(err, c.checkParamCount(stmt.BindCount()))
	for i := 0; err == nil && i < len(c.params); i++ {
		err = bind(stmt, fmt.Sprint("$", i+1), c.params[i])
	}
	for err == nil && stmt.Step() {
		err = into.add(names, func(i int) (any, error) { return column(stmt, i, into.bytesLeft) })
	}
	return max(tx.Changes(), int64(len(into.all))), cmp.Or(err, stmt.Err())
}

// bind binds a parameter by name, because SQLite numbers $2 by where it first appears.
func bind(stmt *sqlite3.Stmt, name string, value any) error {
	at := stmt.BindIndex(name)
	if at == 0 {
		return refusal{badParameter, "the statement has no parameter " + name}
	}
	switch value := value.(type) {
	case nil:
		return stmt.BindNull(at)
	case bool:
		return stmt.BindBool(at, value)
	case canon.Number:
		text := canon.Text(value)
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return stmt.BindInt64(at, whole)
		}
		if float, err := strconv.ParseFloat(text, 64); err == nil && decimal(float) == canon.Number(text) {
			return stmt.BindFloat(at, float)
		}
		return refusal{outOfRange, name + " has more digits than a number in SQLite; pass it as text, to a TEXT column"}
	}
	return stmt.BindText(at, canon.Text(value))
}

// decimal returns the shortest decimal that represents a float.
func decimal(float float64) any {
	if math.IsInf(float, 0) {
		return strings.TrimPrefix(fmt.Sprint(float), "+") + "inity"
	}
	return number(strconv.FormatFloat(float, 'e', -1, 64))
}

func column(stmt *sqlite3.Stmt, i, bytesLeft int) (any, error) {
	kind := stmt.ColumnType(i)
	switch kind {
	case sqlite3.NULL:
		return nil, nil
	case sqlite3.INTEGER:
		return canon.Int(stmt.ColumnInt64(i)), nil
	case sqlite3.FLOAT:
		return decimal(stmt.ColumnFloat(i)), nil
	}
	raw := stmt.ColumnRawText
	if kind == sqlite3.BLOB {
		raw = stmt.ColumnRawBlob
	}
	switch data := raw(i); {
	case len(data) > bytesLeft:
		return nil, errLongReply
	case kind == sqlite3.BLOB:
		return base64.StdEncoding.EncodeToString(data), nil
	case !utf8.Valid(data):
		return nil, refusal{badEncoding, fmt.Sprintf("the column %.60q contains text that is not UTF-8; cast it to BLOB", stmt.ColumnName(i))}
	default:
		return string(data), nil
	}
}

func (tx sqliteTx) commit(context.Context) error {
	err := tx.SetAuthorizer(nil)
	if err == nil {
		err = tx.Exec("COMMIT")
	}
	if err == nil || !tx.GetAutocommit() { // the transaction is still open, as after a lock or a deferred constraint
		return fromSQLite(err)
	}
	return errors.New("the database failed") // after a disk error, say, the commit may still be there
}

// end closes the connection, which rolls back any open transaction.
func (tx sqliteTx) end() { _ = tx.Close() }

// sqlStates maps SQLite's errors to the equivalent SQLSTATEs of PostgreSQL. The first match is used.
var sqlStates = []struct {
	code  error
	state string
}{
	{sqlite3.CONSTRAINT_NOTNULL, "23502"}, {sqlite3.CONSTRAINT_FOREIGNKEY, "23503"}, {sqlite3.CONSTRAINT_UNIQUE, "23505"},
	{sqlite3.CONSTRAINT_PRIMARYKEY, "23505"}, {sqlite3.CONSTRAINT_ROWID, "23505"}, {sqlite3.CONSTRAINT_CHECK, "23514"},
	{sqlite3.CONSTRAINT_TRIGGER, "P0001"}, {sqlite3.CONSTRAINT, "23000"}, {sqlite3.MISMATCH, "42804"}, {sqlite3.READONLY, "25006"},
	{sqlite3.AUTH, "42501"}, {sqlite3.ERROR, "42000"}, {sqlite3.TOOBIG, limitExceeded}, {sqlite3.BUSY, "55P03"}, {sqlite3.LOCKED, "55P03"},
	{sqlite3.FULL, "53100"}, {sqlite3.CORRUPT, "XX001"}, {sqlite3.NOTADB, "XX001"},
}

func fromSQLite(err error) error {
	if _, is := errors.AsType[refusal](err); is || err == nil {
		return err
	}
	if errors.Is(err, sqlite3.INTERRUPT) {
		return refusal{"57014", "timed out or cancelled"}
	}
	for _, known := range sqlStates {
		if errors.Is(err, known.code) {
			return refusal{known.state, strings.TrimPrefix(err.Error(), "sqlite3: ")}
		}
	}
	return refusal{"58030", "the database's file cannot be read or written"} // the library's message contains the path
}
