package http

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	nethttp "net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
)

// maxHead bounds a reply's status line and headers, with any 1xx before them.
const maxHead = 256 << 10

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// conn is a connection that one exchange at a time owns.
type conn struct {
	net.Conn
	socket net.Conn // beneath TLS, if there is any
	budget io.LimitedReader
	reader *bufio.Reader
	expiry *time.Timer
}

func dial(ctx context.Context, to *url.URL, config *tls.Config) (*conn, error) {
	address := net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), defaultPorts[to.Scheme]))
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: socket, socket: socket}
	if to.Scheme == "https" {
		config = config.Clone()
		config.ServerName = to.Hostname()
		secured := tls.Client(socket, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			c.close()
			return nil, errors.Join(errHandshake, err)
		}
		c.Conn = secured
	}
	c.budget = io.LimitedReader{R: c.Conn, N: maxHead}
	c.reader = bufio.NewReader(&c.budget)
	return c, nil
}

// close skips TLS's farewell, which can block on a target that does not read.
func (c *conn) close() { _ = c.socket.Close() }

// quiet reports whether the target has neither hung up nor said anything since
// its last answer. Surplus bytes would pass for the answer to the next request.
func (c *conn) quiet() bool {
	// A deadline in the past keeps this read to what bufio and TLS already hold.
	if c.SetReadDeadline(time.Unix(1, 0)) != nil {
		return false
	}
	_, err := c.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded) && nothingToRead(c.socket) && c.SetReadDeadline(time.Time{}) == nil
}

// read takes one whole answer off the connection.
func (c *conn) read(req *nethttp.Request, limit int) (*reply, error) {
	response, err := c.readHead(req) //nolint:bodyclose // closing would drain it; the connection is closed instead
	if err != nil {
		return nil, err
	}
	c.budget.N = math.MaxInt64
	incoming := ratelimit.Receive(req.Context())
	defer incoming.Close()
	body, err := readBody(response, limit, incoming.Reader)
	if err == nil && isTruncatedJSON(response, body) {
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		err = incoming.Decode(body)
	}
	if errors.Is(err, ratelimit.ErrNoMemory) || errors.Is(err, ratelimit.ErrTooManyValues) {
		return nil, errors.Join(connector.SafeError(fmt.Sprintf("HTTP %d, but %s", response.StatusCode, err)), err)
	}
	if err != nil {
		why := cmp.Or(connector.AsSafeError(err), "the reply was cut short")
		return nil, connector.SafeError(fmt.Sprintf("HTTP %d, but %s", response.StatusCode, why))
	}
	return &reply{response, body}, nil
}

// isTruncatedJSON finds the cut in a reply that only the connection's close has ended, if that is declared as JSON.
func isTruncatedJSON(response *nethttp.Response, body []byte) bool {
	framed := response.ContentLength >= 0 || len(response.TransferEncoding) > 0
	if framed || !strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "json") {
		return false
	}
	var value json.RawMessage
	return errors.Is(json.NewDecoder(bytes.NewReader(body)).Decode(&value), io.ErrUnexpectedEOF)
}

func (c *conn) readHead(req *nethttp.Request) (*nethttp.Response, error) {
	for c.budget.N = maxHead; ; {
		response, err := nethttp.ReadResponse(c.reader, req)
		switch {
		case err != nil && c.budget.N <= 0:
			return nil, errLongHead
		case err != nil || response.StatusCode >= 200:
			return response, err
		}
	}
}

// readBody never closes the body, since that would read the rest of it.
func readBody(response *nethttp.Response, limit int, metered func(io.Reader) io.Reader) ([]byte, error) {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return readUpTo(metered(response.Body), limit)
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	// Packing makes some bodies a little longer.
	packed, err := readUpTo(metered(response.Body), limit+limit/100+1024)
	if err != nil || len(packed) == 0 {
		return nil, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, errBadGzip
	}
	body, err := readUpTo(metered(unpacked), limit)
	if errors.Is(err, ratelimit.ErrNoMemory) {
		return nil, err
	}
	if err != nil {
		return nil, cmp.Or(connector.AsSafeError(err), errBadGzip)
	}
	return body, nil
}

func readUpTo(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, errLongBody
	}
	return data, err
}
