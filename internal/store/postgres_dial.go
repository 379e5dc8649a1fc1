package store

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// errInvalidURL replaces the driver's error, which quotes the URL and so the password.
var errInvalidURL = errors.New("the database URL cannot be read; write postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded")

// dialer opens connections to one PostgreSQL database.
type dialer struct {
	config *pgx.ConnConfig
	// pooled is set once a connection has led to a pooler such as PgBouncer. Each transaction
	// may then get another session, so nothing may be left in one or expected of it.
	pooled atomic.Bool
}

func newDialer(url string) (*dialer, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errInvalidURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = timeouts.silence
	}
	// Of several hosts, this picks the primary. A standby would also serve revoked grants to readers.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return &dialer{config: config}, nil
}

// connect opens a connection to a server that accepts writes.
func (d *dialer) connect(ctx context.Context) (*pgConn, error) {
	p, err := d.dial(ctx)
	if err != nil {
		return nil, classifyDisconnect(err)
	}
	if p.pooled {
		return p, nil
	}
	// A pooler makes up the process id that it announces.
	var pid uint32
	err = p.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
	if err == nil && pid != p.PgConn().PID() {
		p.close()
		d.pooled.Store(true)
		return d.connect(ctx)
	}
	if err == nil {
		p.configure()
		err = p.flush()
	}
	if err != nil {
		p.close()
		return nil, classifyDisconnect(err)
	}
	return p, nil
}

func (d *dialer) dial(ctx context.Context) (p *pgConn, err error) {
	p = &pgConn{pooled: d.pooled.Load()}
	p.setTimeout(max(timeouts.silence, d.config.ConnectTimeout))
	defer p.setTimeout(timeouts.silence)
	config := d.config.Copy()
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		c, err := d.config.DialFunc(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return newTimeoutConn(c, &p.timeout), nil
	}
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, d.config.ConnectTimeout)
		defer cancel()
		return d.config.LookupFunc(ctx, host)
	}
	// When its wait for a synchronous standby is cancelled, a commit succeeds with only a warning.
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		p.unreplicated = p.unreplicated || n.SeverityUnlocalized == "WARNING" && n.Routine == "SyncRepWaitForLSN"
	}
	if p.pooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	p.Conn, err = pgx.ConnectConfig(ctx, config)
	return p, err
}

func (p *pgConn) setTimeout(d time.Duration) { p.timeout.Store(int64(d)) }
