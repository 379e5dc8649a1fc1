package release

import (
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/identity"
	"github.com/doorsill/doorsill/internal/source"
)

// identity reads the one identity section, if any file has it, and adds it to what the release means.
func (l *loader) identity(contracts map[string]*contract.Contract, meaning canon.Object) *identity.Config {
	var first *source.Node
	for _, f := range l.files {
		switch n := f.section("identity"); {
		case n.Value() == nil:
		case first != nil:
			n.Fault("is already defined at %s:%d; keep one", first.File, first.Line)
		default:
			first = n
		}
	}
	if first == nil {
		return &identity.Config{}
	}
	config := identity.Compile(first.OmitEmpty(), contracts, l.Lenient || l.Worker)
	if meant := first.Meaning(); meant != nil {
		meaning["identity"] = meant
	}
	return config
}
