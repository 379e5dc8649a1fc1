package command

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// maxDiffSize is the size of the largest file that is included in a patch.
const maxDiffSize = 8 << 20

// diffTrees returns the list of files that differ, and a patch that git would apply to turn one tree into the other.
// Each is nil if it would be incomplete or over limit bytes.
func diffTrees(before, after *tree, limit int64) (changed, change any) {
	names := slices.DeleteFunc(differing(before, after), func(name string) bool {
		return !before.entries[name].isFile() && !after.entries[name].isFile()
	})
	if int64(len(strings.Join(names, " "))) > limit {
		return nil, nil
	}
	list := make([]any, len(names))
	for i, name := range names {
		list[i] = strings.ToValidUTF8(name, "\uFFFD")
	}
	var patch bytes.Buffer
	for _, name := range names {
		old, read1 := before.side(name)
		now, read2 := after.side(name)
		if !read1 || !read2 {
			return list, nil
		}
		if old.mode != "" && now.mode != "" && (old.mode == link) != (now.mode == link) {
			writeChange(&patch, name, old, side{})
			old = side{}
		}
		writeChange(&patch, name, old, now)
		if int64(patch.Len()) > limit {
			return list, nil
		}
	}
	return list, patch.String()
}

// side is one version of a file. An empty mode means that the file does not exist.
type side struct {
	mode string
	data []byte
}

func (t *tree) side(name string) (_ side, read bool) {
	e := t.entries[name]
	if !e.isFile() {
		return side{}, true
	}
	var data bytes.Buffer
	read = e.size <= maxDiffSize && t.content(&data, name) == nil
	return side{e.mode, data.Bytes()}, read
}

func (s side) isText() bool { return utf8.Valid(s.data) && !slices.Contains(s.data, 0) }

// blob returns git's object id for the content, which git requires in a binary patch.
func (s side) blob() [sha1.Size]byte {
	if s.mode == "" {
		return [sha1.Size]byte{}
	}
	return sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(s.data), s.data))
}

func writeChange(patch *bytes.Buffer, name string, old, now side) {
	from, to := quote("a/"+name), quote("b/"+name)
	fmt.Fprintf(patch, "diff --git %s %s\n", from, to)
	switch {
	case old.mode == "":
		from = "/dev/null"
		fmt.Fprintf(patch, "new file mode %s\n", now.mode)
	case now.mode == "":
		to = "/dev/null"
		fmt.Fprintf(patch, "deleted file mode %s\n", old.mode)
	case old.mode != now.mode:
		fmt.Fprintf(patch, "old mode %s\nnew mode %s\n", old.mode, now.mode)
	}
	switch {
	case bytes.Equal(old.data, now.data):
	case old.isText() && now.isText():
		_, hunks, _ := bytes.Cut(diff.Diff(from, old.data, to, now.data), []byte("\n"))
		patch.Write(hunks)
	default:
		fmt.Fprintf(patch, "index %x..%x\nGIT binary patch\nliteral %d\n", old.blob(), now.blob(), len(now.data))
		writeBinary(patch, now.data)
	}
}

// quote quotes a path as git does, with C escapes, unless it has only plain characters.
func quote(name string) string {
	var quoted []byte
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	if len(quoted) == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + string(quoted) + `"`
}

// writeBinary writes data as a git binary patch: deflated, in lines of base 85 that each start with a letter for their
// length.
func writeBinary(patch *bytes.Buffer, data []byte) {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = packer.Write(data)
	_ = packer.Close()
	for line := range slices.Chunk(packed.Bytes(), 52) {
		patch.WriteByte(digits[9+len(line)])
		for group := range slices.Chunk(line, 4) {
			value := binary.BigEndian.Uint32(append(group, 0, 0, 0))
			for place := uint32(85 * 85 * 85 * 85); place > 0; place /= 85 {
				patch.WriteByte(digits[value/place%85])
			}
		}
		patch.WriteByte('\n')
	}
	patch.WriteByte('\n')
}
