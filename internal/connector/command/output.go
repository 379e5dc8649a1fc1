package command

import (
	"strings"
	"sync"

	"github.com/doorsill/doorsill/internal/connector"
)

// output collects a program's stdout and stderr, which share one size limit.
type output struct {
	mu        sync.Mutex
	streams   [2][]byte
	bytesLeft int64
	onLimit   func()
}

// stream writes to one of the two streams of an output.
type stream struct {
	*output
	index int
}

func (s stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[s.index] = append(s.streams[s.index], data[:min(int64(len(data)), max(s.bytesLeft, 0))]...)
	s.bytesLeft -= int64(len(data))
	if s.bytesLeft < 0 {
		s.onLimit()
	}
	return len(data), nil
}

// text converts a stream to text. If the stream was cut off, it drops the last word, and any trailing prefix of an
// environment variable's value, because half of a secret would escape redaction.
func (s sandbox) text(stream []byte, cut bool) string {
	text := string(stream)
	if cut {
		keep := len(strings.TrimRightFunc(text, connector.IsTokenRune))
		for _, value := range s.env {
			for n := range len(value) {
				if strings.HasSuffix(text, value[:n+1]) {
					keep = min(keep, len(text)-n-1)
				}
			}
		}
		text = text[:keep]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// tail returns the end of some output, where programs report what went wrong. Like text, it never leaves half of a
// secret.
func (s sandbox) tail(text string) string {
	const maxLength = 2000
	if len(text) <= maxLength {
		return strings.TrimSpace(text)
	}
	text = text[len(text)-maxLength:]
	drop := maxLength - len(strings.TrimLeftFunc(text, connector.IsTokenRune))
	for _, value := range s.env {
		for n := range len(value) {
			if strings.HasPrefix(text, value[n:]) {
				drop = max(drop, len(value)-n)
			}
		}
	}
	return "…" + strings.ToValidUTF8(strings.TrimSpace(text[drop:]), "")
}
