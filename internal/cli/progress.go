package cli

import (
	"fmt"
	"io"
	"time"
)

// progressReader shows on a terminal how much has been read. It shows nothing if reading finishes quickly.
type progressReader struct {
	io.Reader
	to          io.Writer
	verb        string
	done, total int64
	next        time.Time
	shown       bool
}

const progressInterval = 200 * time.Millisecond

// withProgress calls work with a reader that shows progress, and clears that afterwards. If total is zero, the size is
// unknown.
func (a *app) withProgress(r io.Reader, verb string, total int64, work func(io.Reader) error) error {
	if !isTerminal(a.Stderr) {
		return work(r)
	}
	p := &progressReader{Reader: r, to: a.Stderr, verb: verb, total: total, next: time.Now().Add(progressInterval)}
	err := work(p)
	if p.shown {
		_, _ = fmt.Fprint(p.to, "\r\x1b[K")
	}
	return err
}

func (p *progressReader) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	p.done += int64(n)
	if time.Now().After(p.next) {
		p.next, p.shown = time.Now().Add(progressInterval), true
		_, _ = fmt.Fprintf(p.to, "\r%.1f MB %s%s", float64(p.done)/1e6, p.verb,
			when(p.total > 0, fmt.Sprintf(", %d%%", 100*p.done/max(p.total, 1))))
	}
	return n, err
}
