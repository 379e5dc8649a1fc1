package command

import (
	"strings"
	"sync"

	"github.com/doorsill/doorsill/internal/connector"
)

// output is the two streams of a program, which share one limit.
type output struct {
	mu      sync.Mutex
	streams [2][]byte
	left    int64
	over    func()
}

// stream is a writer of one of them.
type stream struct {
	*output
	index int
}

func (s stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[s.index] = append(s.streams[s.index], data[:min(int64(len(data)), max(s.left, 0))]...)
	s.left -= int64(len(data))
	if s.left < 0 {
		s.over()
	}
	return len(data), nil
}

// text is one stream. Half a secret could not be found and redacted, so one
// that was cut off loses its last word, and the start of any variable's value.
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

// lastWords is the end of some output, where programs say what went wrong. It is cut with the same care.
func (s sandbox) lastWords(text string) string {
	const most = 2000
	if len(text) <= most {
		return strings.TrimSpace(text)
	}
	text = text[len(text)-most:]
	drop := most - len(strings.TrimLeftFunc(text, connector.IsTokenRune))
	for _, value := range s.env {
		for n := range len(value) {
			if strings.HasPrefix(text, value[n:]) {
				drop = max(drop, len(value)-n)
			}
		}
	}
	return "…" + strings.ToValidUTF8(strings.TrimSpace(text[drop:]), "")
}
