package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/doorsill/doorsill/internal/connector"
)

// resetTimeout is how long resetting a connection may take before the connection is closed instead.
const resetTimeout = 500 * time.Millisecond

// postgres is a PostgreSQL database. It uses the extended protocol, in which the server accepts only one statement at a
// time, and the driver's lowest-level API, which never retries.
type postgres struct {
	config   *pgxpool.Config
	unusable error // why it cannot connect from this process

	mu     sync.Mutex
	pool   *pgxpool.Pool // made by the first call
	calls  int
	closed bool
}

// enter returns the pool for one call. The caller must call leave afterwards, even if enter fails.
func (p *postgres) enter() (_ *pgxpool.Pool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
	if p.pool == nil {
		p.pool, err = pgxpool.NewWithConfig(context.Background(), p.config)
	}
	return p.pool, err
}

func (p *postgres) leave() { p.update(func() { p.calls-- }) }

// Close lets calls in flight finish. The pool is closed when the last one has.
func (p *postgres) Close() { p.update(func() { p.closed = true }) }

func (p *postgres) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.closed && p.calls == 0 && p.pool != nil {
		go p.pool.Close() // it blocks if the server is unreachable
		p.pool = nil
	}
}

// prelude follows BEGIN. It fixes the text format of values. It sets the server's timeouts to about the call's
// deadline, unless they are already shorter, so that a process which dies does not keep its locks. Its query also takes
// the snapshot, after which a read-only transaction cannot be made writable.
const prelude = `; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3;
SELECT pg_catalog.set_config(name, '%[1]dms', true) FROM (VALUES ('statement_timeout'), ('idle_in_transaction_session_timeout')) AS limits (name)
WHERE pg_catalog.current_setting(name)::interval NOT BETWEEN '1ms' AND '%[1]dms'`

func (p *postgres) begin(ctx context.Context, read bool) (transaction, error) {
	if p.unusable != nil {
		return nil, p.unusable
	}
	pool, err := p.enter()
	var conn *pgxpool.Conn
	if err == nil {
		conn, err = pool.Acquire(ctx)
	}
	if err != nil {
		p.leave()
		return nil, connectError(err)
	}
	tx := &postgresTx{PgConn: conn.Conn().PgConn(), release: func() {
		conn.Release()
		p.leave()
	}}
	begin, timeoutMillis := "BEGIN", int64(math.MaxInt32)
	if read {
		begin += " READ ONLY"
	}
	if deadline, has := ctx.Deadline(); has {
		timeoutMillis = min(max(time.Until(deadline).Milliseconds(), 0)+1, timeoutMillis)
	}
	begin += fmt.Sprintf(prelude, timeoutMillis)
	if intent := connector.IntentFrom(ctx); intent != "" && !read {
		begin += lockIntent(intent)
	}
	if err := tx.Exec(ctx, begin).Close(); err != nil {
		tx.end()
		return nil, connectError(err)
	}
	return tx, nil
}

// connectError describes a failure to connect. It leaves out the server's message, which names users and addresses.
func connectError(err error) error {
	if refused, is := errors.AsType[*pgconn.PgError](err); is {
		why := map[string]string{
			"28P01": "the password is wrong", "28000": "the user may not connect", "3D000": "the database does not exist",
			"53300": "the database has too many connections", "57P03": "the database is starting or stopping",
			"42704": "the url has an option that the database does not know",
		}
		return fmt.Errorf("%s (SQLSTATE %s)", cmp.Or(why[refused.Code], "the database refused the connection"), refused.Code)
	}
	// The error has a line for each attempt, so with several lines TLS may not be the only cause.
	if strings.Contains(err.Error(), "server refused TLS connection") && !strings.Contains(err.Error(), "\n") {
		return errors.New("the database does not offer TLS; to connect without it, give sslmode=disable")
	}
	return safeError(err)
}

type postgresTx struct {
	*pgconn.PgConn
	release func()
}

func (tx *postgresTx) run(ctx context.Context, c call, into *rows) (count int64, err error) {
	defer func() { err = fromPostgres(err) }()
	described, err := tx.Prepare(ctx, "", c.statement, nil)
	if err != nil {
		return 0, err
	}
	if err := c.checkParamCount(len(described.ParamOIDs)); err != nil {
		return 0, err
	}
	types, err := tx.types(ctx, described)
	if err != nil {
		return 0, err
	}
	params := make([][]byte, len(c.params))
	for i, value := range c.params {
		if params[i], err = types[described.ParamOIDs[i]].encode(value); err != nil {
			return 0, refusal{badParameter, fmt.Sprintf("$%d %v", i+1, err)}
		}
	}
	// When this context ends, the driver asks the server to cancel, and closes the connection.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reader := tx.ExecParams(ctx, c.statement, params, described.ParamOIDs, nil, nil)
	fields := reader.FieldDescriptions()
	names, err := columns(len(fields), func(i int) string { return fields[i].Name })
	for err == nil && reader.NextRow() {
		err = into.add(names, func(i int) (any, error) { return types[fields[i].DataTypeOID].decode(reader.Values()[i]), nil })
	}
	if err != nil {
		stop()
	}
	tag, closeErr := reader.Close()
	return max(tag.RowsAffected(), int64(len(into.all))), cmp.Or(err, closeErr)
}

// fromPostgres converts a driver error to a [refusal] or a safe description. It leaves out the error's detail, which
// may quote rows that the statement does not return.
func fromPostgres(err error) error {
	if refused, is := errors.AsType[*pgconn.PgError](err); is {
		return refusal{refused.Code, refused.Message}
	}
	if _, is := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); is {
		return errLongReply
	}
	if _, is := errors.AsType[refusal](err); is {
		return err
	}
	return safeError(err)
}

func (tx *postgresTx) end() {
	defer tx.release()
	ctx, cancel := context.WithTimeout(context.Background(), resetTimeout)
	defer cancel()
	var err error
	if tx.TxStatus() != 'I' { // a transaction is open
		err = tx.Exec(ctx, "ROLLBACK").Close()
	}
	if err == nil {
		err = tx.Exec(ctx, "DISCARD ALL").Close()
	}
	if err != nil {
		_ = tx.Close(ctx)
	}
}
