package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/doorsill/doorsill/internal/connector"
)

const (
	errUnbuildable connector.SafeError = "the request cannot be written as HTTP"
	errHandshake   connector.SafeError = "the TLS handshake failed"
	errLongHead    connector.SafeError = "the reply's headers are too large"
	errLongBody    connector.SafeError = "the reply is larger than max_reply"
	errBadGzip     connector.SafeError = "the reply is not valid gzip"
)

// Describe returns a short description of a network error that is safe to show to an agent. It never quotes a library's
// error, which may contain addresses, URLs and bytes of the reply.
func Describe(err error) string {
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	operation, network := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "timed out"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case unresolved:
		return "the host name does not resolve"
	case untrusted:
		return "the target's certificate failed verification"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused"
	case network && operation.Op == "dial":
		return "could not connect"
	case network && operation.Op == "remote error":
		return "the target refused the TLS connection"
	case network || errors.Is(err, io.ErrUnexpectedEOF):
		return string(cmp.Or(connector.AsSafeError(err), "the connection closed before an answer"))
	}
	return string(cmp.Or(connector.AsSafeError(err), "the reply is malformed"))
}
