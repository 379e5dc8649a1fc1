package evidence

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// Checkpoint is the head of a log: the text of a C2SP tlog-checkpoint.
type Checkpoint struct {
	// Origin is the Source of the log's events, and the name of its keys.
	Origin string
	Size   int64
	// Root is the RFC 6962 hash of its first Size events.
	Root tlog.Hash
}

// Text is what is signed.
func (c Checkpoint) Text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// ParseCheckpoint reads a signed note as a checkpoint. It does not check the signature.
func ParseCheckpoint(signed string) (c Checkpoint, err error) {
	lines := strings.SplitN(signed, "\n", 5)
	if len(lines) < 5 || lines[0] == "" {
		return c, errors.New("it is not a checkpoint, which has an origin, a size, a hash, an empty line and signatures")
	}
	c.Origin = lines[0]
	c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
	c.Root, _ = tlog.ParseHash(lines[2])
	if c.Size < 0 || c.Size > maxSize || !strings.HasPrefix(signed, c.Text()+"\n") {
		return c, errors.New("its size or its hash is not spelled as a checkpoint's")
	}
	return c, nil
}

type keptCheckpoint struct {
	Checkpoint
	note string
}

var (
	// lineEnd is how a line of a kept checkpoint may end once it has been mailed or pasted.
	lineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)
	// oneNote runs to the last of some signatures, or takes all that is left.
	oneNote = regexp.MustCompile(`(?s)\S.*?(\n\n(— [^\n]*\n)+|\z)`)
)

func parseKept(text string) (all []keptCheckpoint, err error) {
	for _, signed := range oneNote.FindAllString(lineEnd.ReplaceAllString(strings.TrimSpace(text)+"\n", "\n"), -1) {
		kept := keptCheckpoint{note: signed}
		if kept.Checkpoint, err = ParseCheckpoint(signed); err != nil {
			return nil, err
		}
		all = append(all, kept)
	}
	return all, nil
}

// maxSize keeps the arithmetic of a tree within 64 bits.
const maxSize = 1 << 60

// SealText is what is signed of the receipts of one subject: that these lines,
// which have this SHA-256, are all that the log has of it.
func SealText(subject string, lines tlog.Hash) string {
	return fmt.Sprintf("doorsill/v1/receipts\n%s\n%s\n", subject, lines)
}
