package expr

import (
	"crypto/sha256"
	"strconv"

	"cel.dev/cel-go/common/types"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// compiled holds the expressions that compiled most recently. Compiling them is most of the work of loading a release,
// and one release shares nearly all of them with the next. An [Expr] never changes, so releases can share it.
var compiled, _ = lru.New[cacheKey, *Expr](4096) // it fails only for a size below 1

// cacheKey has everything that a successful compilation depends on, in a scope that adds no functions.
type cacheKey struct {
	vars [sha256.Size]byte
	text string
	want *Type
}

// varsDigest identifies the names and types of the scope's variables.
func (s *Scope) varsDigest() [sha256.Size]byte {
	if s.digest == nil {
		s.digest = new(sha256.Sum256(Object(s.vars).appendSignature(nil)))
	}
	return *s.digest
}

// appendSignature appends a text that two types share only if they accept the same expressions.
func (t *Type) appendSignature(b []byte) []byte {
	switch {
	case t.leaf != nil:
		return append(b, t.leaf.TypeName()...)
	case t.elem != nil:
		b = append(b, t.wrap(types.DynType).TypeName()+" of "...)
		return t.elem.appendSignature(b)
	}
	b = append(strconv.AppendBool(b, t.open), '{')
	for _, name := range canon.Keys(t.fields) {
		b = t.fields[name].appendSignature(strconv.AppendQuote(b, name))
	}
	return append(b, '}')
}
