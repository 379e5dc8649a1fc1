package local

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/server"
)

// protocolVersion changes whenever a wrap could no longer work with an older background server.
const protocolVersion = 3

// address is how the background server is found. Only its owner can read the
// file, and each end shows the other one of the two words, since a port proves nothing.
type address struct {
	Addr, Ask, Answer string
	// Folder tells the folder that the server uses from a copy of it.
	Folder osfile.ID
}

// What a hello may ask for.
const (
	opCheck    = "check"    // whether it is running, and of this version
	opAttach   = "attach"   // to carry the name's calls on this connection from now on
	opReload   = "reload"   // to take up the files as they are now
	opDescribe = "describe" // what an attached upstream of the name offers
	opAbandon  = "abandon"  // to stop a call that was made for another upstream
	opStop     = "stop"
)

// hello is the first line on a connection to the background server.
type hello struct {
	Word     string
	Protocol int
	Op       string
	Name     string
	// Dir is the working directory of whoever asks.
	Dir       string
	Requestor string
	// Workload is that of the wrap's window, and FolderWorkload the one that 0.1.0 gave its command. Both are empty until it has a window.
	Workload, FolderWorkload string
	// Grant is that of an earlier connection of the same wrap, if any.
	Grant string
	// Intent is the call to abandon.
	Intent string
}

// welcome is the answer to a hello.
type welcome struct {
	Error             string
	URL, Grant, Token string
	Outcome           connector.Outcome
}

// conn is a connection that outlasts its first lines.
type conn struct {
	net.Conn
	reader *bufio.Reader
	// ended is called once nothing more can be read.
	ended func()
}

func newConn(c net.Conn) *conn { return &conn{c, bufio.NewReader(c), func() {}} }

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if err != nil {
		c.ended()
	}
	return n, err
}

func (c *conn) send(message any) error {
	_, err := c.Write(append(canon.Encode(message), '\n'))
	return err
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// ErrNotRunning says that no background server uses the folder.
var ErrNotRunning = errors.New("no background server is running")

// ask greets the background server. After no error, the caller closes the connection.
func (f Folder) ask(ctx context.Context, h hello) (_ *conn, w welcome, err error) {
	var at address
	if text, err := os.ReadFile(f.addressPath()); err != nil || canon.Decode(text, &at) != nil || server.IsCopy(string(f), at.Folder) {
		return nil, w, ErrNotRunning
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", at.Addr)
	if err != nil {
		return nil, w, cmp.Or(ctx.Err(), ErrNotRunning)
	}
	c := newConn(socket)
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	h.Word, h.Protocol = at.Ask, protocolVersion
	_, _ = c.SetDeadline(time.Now().Add(handshakeTimeout)), c.send(h) // a failure shows in the read
	word, _ := c.reader.ReadSlice('\n')
	_ = c.SetDeadline(time.Time{})
	if !same(string(word), at.Answer+"\n") {
		return nil, w, errors.Join(cmp.Or(ctx.Err(), ErrNotRunning), c.Close())
	}
	line, err := c.reader.ReadBytes('\n')
	if err != nil || canon.Decode(line, &w) != nil {
		w.Error = fmt.Sprintf("the background server gave no answer; see %s", f.logPath())
	}
	if w.Error != "" {
		_ = c.Close()
		return nil, w, errors.New(w.Error)
	}
	return c, w, nil
}

// handshakeTimeout is how long each end waits for the other's word.
const handshakeTimeout = 5 * time.Second

// tell is ask for a hello that ends with its answer.
func (f Folder) tell(ctx context.Context, h hello) (welcome, error) {
	c, w, err := f.ask(ctx, h)
	if err == nil {
		_ = c.Close()
	}
	return w, err
}

// Stop ends the background server, and returns once it has.
func (f Folder) Stop(ctx context.Context) error {
	_, err := f.tell(ctx, hello{Op: opStop})
	return err
}

// Reload has the background server, if there is one, take up the file of a name.
func (f Folder) Reload(ctx context.Context, name string) error {
	if _, err := f.tell(ctx, hello{Op: opReload, Name: name}); !errors.Is(err, ErrNotRunning) {
		return err
	}
	return nil
}

// Describe asks an upstream that some client has running what it offers, and reports whether there is one.
// It prefers one that runs in dir.
func (f Folder) Describe(ctx context.Context, name, dir string) (connector.Outcome, bool) {
	w, err := f.tell(ctx, hello{Op: opDescribe, Name: name, Dir: dir})
	return w.Outcome, err == nil
}
