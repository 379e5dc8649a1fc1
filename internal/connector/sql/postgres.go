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

// tidyFor is how long a connection may take to be made clean, before it is closed instead.
const tidyFor = 500 * time.Millisecond

// postgres speaks the extended protocol, in which the server takes one statement
// at a time. It uses the driver's lowest level, which never sends anything twice.
type postgres struct {
	config *pgxpool.Config
	lacks  error // why it cannot connect from this process

	mu     sync.Mutex
	pool   *pgxpool.Pool // made by the first call
	calls  int
	closed bool
}

// enter gives the pool to a call, which must leave.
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

// Close lets calls in flight finish. The pool goes with the last of them.
func (p *postgres) Close() { p.update(func() { p.closed = true }) }

func (p *postgres) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.closed && p.calls == 0 && p.pool != nil {
		go p.pool.Close() // it waits for a server that may be away
		p.pool = nil
	}
}

// prelude fixes how values are spelled. It has the server give up by itself at
// about the call's deadline, unless its own limits are tighter, so that a process
// which dies holds no locks. Its query also takes the snapshot, after which a
// read-only transaction cannot be set to write.
const prelude = `; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3;
SELECT pg_catalog.set_config(name, '%[1]dms', true) FROM (VALUES ('statement_timeout'), ('idle_in_transaction_session_timeout')) AS limits (name)
WHERE pg_catalog.current_setting(name)::interval NOT BETWEEN '1ms' AND '%[1]dms'`

func (p *postgres) begin(ctx context.Context, read bool) (transaction, error) {
	if p.lacks != nil {
		return nil, p.lacks
	}
	pool, err := p.enter()
	var conn *pgxpool.Conn
	if err == nil {
		conn, err = pool.Acquire(ctx)
	}
	if err != nil {
		p.leave()
		return nil, unconnected(err)
	}
	tx := &postgresTx{PgConn: conn.Conn().PgConn(), release: func() { conn.Release(); p.leave() }}
	begin, left := "BEGIN", int64(math.MaxInt32)
	if read {
		begin += " READ ONLY"
	}
	if deadline, has := ctx.Deadline(); has {
		left = min(max(time.Until(deadline).Milliseconds(), 0)+1, left)
	}
	begin += fmt.Sprintf(prelude, left)
	if intent := connector.IntentFrom(ctx); intent != "" && !read {
		begin += lockIntent(intent)
	}
	if err := tx.Exec(ctx, begin).Close(); err != nil {
		tx.end()
		return nil, unconnected(err)
	}
	return tx, nil
}

// unconnected leaves out the server's own words, which name users and addresses.
func unconnected(err error) error {
	if refused, is := errors.AsType[*pgconn.PgError](err); is {
		why := map[string]string{
			"28P01": "the password is wrong", "28000": "the user may not connect", "3D000": "the database does not exist",
			"53300": "the database has too many connections", "57P03": "the database is starting or stopping",
			"42704": "the url has an option that the database does not know",
		}
		return fmt.Errorf("%s (SQLSTATE %s)", cmp.Or(why[refused.Code], "the database refused the connection"), refused.Code)
	}
	if strings.Contains(err.Error(), "server refused TLS connection") && !strings.Contains(err.Error(), "\n") { // each further try has a line
		return errors.New("the database does not offer TLS; to connect without it, give sslmode=disable")
	}
	return unanswered(err)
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
	if err := c.takes(len(described.ParamOIDs)); err != nil {
		return 0, err
	}
	types, err := tx.types(ctx, described)
	if err != nil {
		return 0, err
	}
	params := make([][]byte, len(c.params))
	for i, value := range c.params {
		if params[i], err = types[described.ParamOIDs[i]].spell(value); err != nil {
			return 0, refusal{badParameter, fmt.Sprintf("$%d %v", i+1, err)}
		}
	}
	// Once this ends, the driver asks the server to cancel, and hangs up.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reader := tx.ExecParams(ctx, c.statement, params, described.ParamOIDs, nil, nil)
	fields := reader.FieldDescriptions()
	names, err := columns(len(fields), func(i int) string { return fields[i].Name })
	for err == nil && reader.NextRow() {
		err = into.add(names, func(i int) (any, error) { return types[fields[i].DataTypeOID].read(reader.Values()[i]), nil })
	}
	if err != nil {
		stop()
	}
	tag, closing := reader.Close()
	return max(tag.RowsAffected(), int64(len(into.all))), cmp.Or(err, closing)
}

// fromPostgres leaves out an error's detail, which quotes rows that the statement does not return.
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
	return unanswered(err)
}

func (tx *postgresTx) end() {
	defer tx.release()
	ctx, cancel := context.WithTimeout(context.Background(), tidyFor)
	defer cancel()
	if tx.TxStatus() != 'I' && tx.Exec(ctx, "ROLLBACK").Close() != nil || tx.Exec(ctx, "DISCARD ALL").Close() != nil {
		_ = tx.Close(ctx)
	}
}
