package canon

import (
	"crypto/sha256"
	"encoding/hex"
)

// Digest returns the SHA-256 digest of v's canonical form. The purpose is hashed too, so that equal values which are
// digested for different purposes never have the same digest.
func Digest(purpose string, v any) string {
	sum := sha256.Sum256(appendValue(append(make([]byte, 0, typicalBytes), "doorsill/v1/"+purpose+"\n"...), v))
	return "sha256:" + hex.EncodeToString(sum[:])
}
