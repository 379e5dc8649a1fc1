package local

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/server"
)

// The handshake is three lines: a hello, the server's secret, and a reply. Its format is the same
// in every version, so that any version can stop another's server or report a version mismatch.

// protocolVersion changes whenever a wrap can no longer work with an older background server.
const protocolVersion = 4

// handshakeTimeout is how long each end waits for the other's secret.
const handshakeTimeout = 5 * time.Second

// ErrNotRunning means that no background server is using the folder.
var ErrNotRunning = errors.New("no background server is running")

// address is the content of background.json, which only its owner can read. Any local process can
// dial or reuse a port, so each end authenticates itself with a secret from this file.
type address struct {
	Addr         string
	ClientSecret string `json:"Ask"`
	ServerSecret string `json:"Answer"`
	// Folder distinguishes the folder that the server uses from a copy of it.
	Folder osfile.ID
}

// The operations that a hello can request.
const (
	opCheck    = "check"    // check that the server is running and has the same protocol version
	opAttach   = "attach"   // switch this connection to yamux, and route the wrap's calls over it
	opReload   = "reload"   // reload the files of the wrapped servers
	opDescribe = "describe" // list the tools of a running upstream
	opAbandon  = "abandon"  // cancel an intent that was proposed for a different upstream
	opStop     = "stop"     // stop the server
)

// hello is the first line that a client sends to the background server.
type hello struct {
	Secret   string `json:"Word"`
	Protocol int
	Op       string
	// Name is the name of the wrapped server.
	Name string
	// Dir is the client's working directory.
	Dir       string
	Requestor string
	// Workload identifies the upstream of the wrap's window, and LegacyWorkload is the name that
	// 0.1.0 gave the same upstream. Both are empty until the wrap has a window.
	Workload, LegacyWorkload string
	// Grant is the grant from the wrap's previous connection, if it had one.
	Grant string
	// Intent is the intent to cancel, for opAbandon.
	Intent string
}

// helloReply is the server's reply to a hello.
type helloReply struct {
	Error        string
	Grant, Token string
	Outcome      connector.Outcome
}

// bufferedConn lets yamux read any bytes that were buffered during the handshake.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func newBufferedConn(c net.Conn) *bufferedConn { return &bufferedConn{c, bufio.NewReader(c)} }

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) writeLine(message any) error {
	_, err := c.Write(append(canon.Encode(message), '\n'))
	return err
}

// yamuxConfig disables keepalives and timeouts. A process may be suspended for any length of time,
// each call has its own deadline, and the operating system closes the socket if a process dies.
func yamuxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = math.MaxInt64
	config.StreamOpenTimeout, config.StreamCloseTimeout = 0, 0
	config.LogOutput = io.Discard
	return config
}

func secretsEqual(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// dial connects to the background server and completes the handshake. If it returns no error, the
// caller must close the connection.
func (f Folder) dial(ctx context.Context, h hello) (_ *bufferedConn, reply helloReply, err error) {
	var addr address
	text, err := os.ReadFile(f.addressPath())
	if err != nil || canon.Decode(text, &addr) != nil || server.IsCopy(string(f), addr.Folder) {
		return nil, reply, ErrNotRunning
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr.Addr)
	if err != nil {
		return nil, reply, cmp.Or(ctx.Err(), ErrNotRunning)
	}
	conn := newBufferedConn(socket)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	h.Secret, h.Protocol = addr.ClientSecret, protocolVersion
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	_ = conn.writeLine(h) // if this fails, so does the read
	secret, _ := conn.reader.ReadSlice('\n')
	_ = conn.SetDeadline(time.Time{})
	if !secretsEqual(string(secret), addr.ServerSecret+"\n") {
		_ = conn.Close()
		return nil, reply, cmp.Or(ctx.Err(), ErrNotRunning)
	}
	line, err := conn.reader.ReadBytes('\n')
	if err != nil || canon.Decode(line, &reply) != nil {
		reply.Error = fmt.Sprintf("the background server did not reply; see %s", f.logPath())
	}
	if reply.Error != "" {
		_ = conn.Close()
		return nil, reply, errors.New(reply.Error)
	}
	return conn, reply, nil
}

// control sends a control command to the background server and returns its reply.
func (f Folder) control(ctx context.Context, h hello) (helloReply, error) {
	conn, reply, err := f.dial(ctx, h)
	if err == nil {
		_ = conn.Close()
	}
	return reply, err
}

// Stop stops the background server and waits until it has shut down.
func (f Folder) Stop(ctx context.Context) error {
	_, err := f.control(ctx, hello{Op: opStop})
	return err
}

// Reload makes the background server, if one is running, load the file of a wrapped server again.
func (f Folder) Reload(ctx context.Context, name string) error {
	_, err := f.control(ctx, hello{Op: opReload, Name: name})
	if errors.Is(err, ErrNotRunning) {
		return nil
	}
	return err
}

// Describe lists the tools of a running upstream, preferring one whose working directory is dir.
// It reports false if no client is running that upstream, and fails if the server has another version.
func (f Folder) Describe(ctx context.Context, name, dir string) (_ connector.Outcome, running bool, err error) {
	_, err = f.control(ctx, hello{Op: opCheck})
	if err != nil && !errors.Is(err, ErrNotRunning) {
		return connector.Outcome{}, false, err
	}
	reply, err := f.control(ctx, hello{Op: opDescribe, Name: name, Dir: dir})
	return reply.Outcome, err == nil, nil
}
