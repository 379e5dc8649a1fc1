package canon

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest is the digest of v's canonical form. The purpose keeps the digest of
// one kind of thing from ever standing for another.
func Digest(purpose string, v any) string {
	sum := sha256.Sum256(appendValue(append(make([]byte, 0, usualBytes), "doorsill/v1/"+purpose+"\n"...), v))
	return "sha256:" + hex.EncodeToString(sum[:])
}
