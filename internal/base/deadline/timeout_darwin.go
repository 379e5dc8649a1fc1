package deadline

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

func setRetransmitTimeout(fd uintptr, timeout time.Duration) error {
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(math.Ceil(timeout.Seconds())))
}
