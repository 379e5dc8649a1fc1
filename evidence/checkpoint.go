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
	// Origin is the Source of the log's events, and the name of its signing keys.
	Origin string
	Size   int64
	// Root is the RFC 6962 Merkle tree hash of the first Size events.
	Root tlog.Hash
}

// Text returns the text that is signed.
func (c Checkpoint) Text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// ParseCheckpoint parses a signed note as a checkpoint. It does not verify the signature.
func ParseCheckpoint(signed string) (c Checkpoint, err error) {
	lines := strings.SplitN(signed, "\n", 5)
	if len(lines) < 5 || lines[0] == "" {
		return c, errors.New("it is not a checkpoint, which has an origin, a size, a hash, an empty line and signatures")
	}
	c.Origin = lines[0]
	c.Size, _ = strconv.ParseInt(lines[1], 10, 64)
	c.Root, _ = tlog.ParseHash(lines[2])
	if c.Size < 0 || c.Size > maxSize || !strings.HasPrefix(signed, c.Text()+"\n") {
		return c, errors.New("its size or its hash is not in the checkpoint format")
	}
	return c, nil
}

type keptCheckpoint struct {
	Checkpoint
	note string
}

var (
	// lineEnd matches the line endings that a kept checkpoint may have after it was emailed or pasted.
	lineEnd = regexp.MustCompile(`[ \t]*(\r\n?|\n)`)
	// oneNote matches one signed note up to its last signature line or, if there is none, the rest of the text.
	oneNote = regexp.MustCompile(`(?s)\S.*?(\n\n(— [^\n]*\n)+|\z)`)
)

func parseKept(text string) (all []keptCheckpoint, err error) {
	for _, signed := range oneNote.FindAllString(lineEnd.ReplaceAllString(strings.TrimSpace(text)+"\n", "\n"), -1) {
		kept := keptCheckpoint{note: signed}
		kept.Checkpoint, err = ParseCheckpoint(signed)
		if err != nil {
			return nil, err
		}
		all = append(all, kept)
	}
	return all, nil
}

// maxSize limits a checkpoint's size, so that tree arithmetic cannot overflow 64 bits.
const maxSize = 1 << 60

// SealText returns the text that is signed at the end of a subject's receipts. It states that the lines with this
// SHA-256 hash are everything that the log has about the subject.
func SealText(subject string, lines tlog.Hash) string {
	return fmt.Sprintf("doorsill/v1/receipts\n%s\n%s\n", subject, lines)
}
