package evidence

import (
	"crypto/sha256"

	"golang.org/x/mod/sumdb/tlog"
)

// tree computes the root of a Merkle tree incrementally. It keeps only the root of each complete subtree, largest
// first.
type tree struct {
	size  int64
	peaks []tlog.Hash
}

func (t *tree) add(leaf tlog.Hash) {
	for n := t.size; n&1 == 1; n >>= 1 {
		last := len(t.peaks) - 1
		leaf, t.peaks = tlog.NodeHash(t.peaks[last], leaf), t.peaks[:last]
	}
	t.peaks, t.size = append(t.peaks, leaf), t.size+1
}

func (t *tree) root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.peaks[len(t.peaks)-1]
	for n := len(t.peaks) - 2; n >= 0; n-- {
		root = tlog.NodeHash(t.peaks[n], root)
	}
	return root
}
