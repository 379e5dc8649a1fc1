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

// maxHead limits a reply's status line and headers, including any 1xx responses before them.
const maxHead = 256 << 10

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// conn is a connection. Only one exchange uses it at a time.
type conn struct {
	net.Conn
	socket  net.Conn // beneath TLS, if there is any
	limited io.LimitedReader
	reader  *bufio.Reader
	expiry  *time.Timer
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
	c.limited = io.LimitedReader{R: c.Conn, N: maxHead}
	c.reader = bufio.NewReader(&c.limited)
	return c, nil
}

// close closes the socket without TLS's close_notify, which can block if the target is not reading.
func (c *conn) close() { _ = c.socket.Close() }

// isReusable reports whether the target has neither closed the connection nor sent anything since its last answer.
// Extra bytes would be mistaken for the answer to the next request.
func (c *conn) isReusable() bool {
	// With a deadline in the past, the read sees only what bufio and TLS have already buffered.
	if c.SetReadDeadline(time.Unix(1, 0)) != nil {
		return false
	}
	_, err := c.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded) && nothingToRead(c.socket) && c.SetReadDeadline(time.Time{}) == nil
}

// read reads one complete answer, whose body may have up to limit bytes.
func (c *conn) read(req *nethttp.Request, limit int) (*reply, error) {
	response, err := c.readHead(req) //nolint:bodyclose // closing would drain it; the connection is closed instead
	if err != nil {
		return nil, err
	}
	c.limited.N = math.MaxInt64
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

// isTruncatedJSON reports whether a JSON body is incomplete. It checks only a body whose end was marked by closing the
// connection, since HTTP cannot detect truncation there.
func isTruncatedJSON(response *nethttp.Response, body []byte) bool {
	framed := response.ContentLength >= 0 || len(response.TransferEncoding) > 0
	if framed || !strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "json") {
		return false
	}
	var value json.RawMessage
	return errors.Is(json.NewDecoder(bytes.NewReader(body)).Decode(&value), io.ErrUnexpectedEOF)
}

// readHead reads the final status line and headers, skipping 1xx responses.
func (c *conn) readHead(req *nethttp.Request) (*nethttp.Response, error) {
	c.limited.N = maxHead
	for {
		response, err := nethttp.ReadResponse(c.reader, req)
		switch {
		case err != nil && c.limited.N <= 0:
			return nil, errLongHead
		case err != nil || response.StatusCode >= 200:
			return response, err
		}
	}
}

// readBody reads and decompresses a body. It never closes the body, since that would read the rest of it.
func readBody(response *nethttp.Response, limit int, metered func(io.Reader) io.Reader) ([]byte, error) {
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return readUpTo(metered(response.Body), limit)
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	// Compression makes some bodies slightly longer.
	compressed, err := readUpTo(metered(response.Body), limit+limit/100+1024)
	if err != nil || len(compressed) == 0 {
		return nil, err
	}
	decompressed, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, errBadGzip
	}
	body, err := readUpTo(metered(decompressed), limit)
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
