package command

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// sandbox is all that a program is given.
type sandbox struct {
	mounts                     []string
	network                    bool
	env                        map[string]string
	memory, scratch, maxOutput int64
	processes                  int
}

var standard = sandbox{
	env:    map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/sandbox/home", "LANG": "C.UTF-8"},
	memory: 2 << 30, scratch: 1 << 30, maxOutput: 1 << 20, processes: 256,
}

// ending is what came of a run. No process of it is left.
type ending struct {
	// began is false only if the program is known not to have started.
	began          bool
	code           int
	stdout, stderr string
	// copy is the folder that it ran in, which lasts until it is closed. It is nil after an error.
	copy *os.Root
}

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
	if s.left -= int64(len(data)); s.left < 0 {
		s.over()
	}
	return len(data), nil
}

// text drops the last word of a stream that was cut off, since half a secret could not be found and redacted.
func (o *output) text(index int, cut bool) string {
	text := string(o.streams[index])
	if cut {
		text = strings.TrimRightFunc(text, inWord)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func inWord(r rune) bool { return r > ' ' }

// lastWords is the end of some output, where programs say what went wrong.
func lastWords(text string) string {
	const most = 2000
	if text = strings.TrimSpace(text); len(text) > most {
		return "…" + strings.TrimLeftFunc(text[len(text)-most:], inWord)
	}
	return text
}

func unavailable(format string, args ...any) error {
	return fmt.Errorf("there is no sandbox, so nothing was run: "+format, args...)
}
