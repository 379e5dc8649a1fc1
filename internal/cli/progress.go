package cli

import (
	"fmt"
	"io"
	"time"
)

// progress counts what is read on one line of a terminal, once that has taken a moment.
type progress struct {
	io.Reader
	to          io.Writer // nil if there is no terminal
	doing       string
	done, total int64
	next        time.Time
	shown       bool
}

const progressEvery = 200 * time.Millisecond

func (a *app) progress(r io.Reader, doing string, total int64) *progress {
	p := &progress{Reader: r, doing: doing, total: total, next: time.Now().Add(progressEvery)}
	if isTerminal(a.Stderr) {
		p.to = a.Stderr
	}
	return p
}

func (p *progress) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	if p.done += int64(n); p.to != nil && time.Now().After(p.next) {
		p.next, p.shown = time.Now().Add(progressEvery), true
		_, _ = fmt.Fprintf(p.to, "\r%.1f MB %s%s", float64(p.done)/1e6, p.doing, when(p.total > 0, fmt.Sprintf(", %d%%", 100*p.done/max(p.total, 1))))
	}
	return n, err
}

func (p *progress) end() {
	if p.shown {
		_, _ = fmt.Fprint(p.to, "\r\x1b[K")
	}
}
