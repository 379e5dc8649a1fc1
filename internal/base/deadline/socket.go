package deadline

import (
	"context"
	"math"
	"net"
	"time"
)

// Arm prepares a connection for a request. Afterwards, closing the connection discards any data that the peer has not
// acknowledged (SO_LINGER 0), even if the process is killed. On Linux and macOS, the operating system also stops
// retransmitting at about the deadline of ctx, even if the process is frozen.
//
// Arm does nothing unless the connection is TCP. It ignores errors, which occur only if the connection is already
// broken.
func Arm(ctx context.Context, conn net.Conn) {
	tcp, is := underlying(conn).(*net.TCPConn)
	if !is {
		return
	}
	_ = tcp.SetLinger(0)
	var timeout time.Duration // zero is the system's default
	left, has := Remaining(ctx)
	if has {
		timeout = min(max(left, time.Millisecond), math.MaxInt32*time.Millisecond)
	}
	raw, err := tcp.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { _ = setRetransmitTimeout(fd, timeout) })
	}
}

// Disarm restores the normal close behaviour, and leaves the retransmission timeout in place. Call it once the request
// has been answered, because a peer may answer before it has read the whole request.
func Disarm(conn net.Conn) {
	tcp, is := underlying(conn).(*net.TCPConn)
	if is {
		_ = tcp.SetLinger(-1)
	}
}

// Close closes the socket at once, which resets an armed connection. It skips
// TLS's close_notify, which can block on a peer that does not read.
func Close(conn net.Conn) { _ = underlying(conn).Close() }

// Guard arms a connection, and resets it when ctx ends. Calling stop cancels the reset, and reports whether that was in
// time.
func Guard(ctx context.Context, conn net.Conn) (stop func() bool) {
	Arm(ctx, conn)
	return context.AfterFunc(ctx, func() { Close(conn) })
}

// underlying returns the connection beneath any layers of TLS.
func underlying(conn net.Conn) net.Conn {
	for {
		layer, is := conn.(interface{ NetConn() net.Conn })
		if !is {
			return conn
		}
		conn = layer.NetConn()
	}
}
