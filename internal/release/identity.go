package release

import (
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/identity"
)

// identity compiles the identity section, which at most one file may have, and adds it to canonical.
func (l *loader) identity(contracts map[string]*contract.Contract, canonical canon.Object) *identity.Config {
	var first *yamlfile.Node
	for _, f := range l.files {
		switch n := f.section("identity"); {
		case n.Value() == nil:
		case first != nil:
			n.Errorf("is already defined at %s:%d; keep one", first.File, first.Line)
		default:
			first = n
		}
	}
	if first == nil {
		return &identity.Config{}
	}
	for _, provider := range first.Get("providers").OmitEmpty().Items() {
		l.clientSecret(provider.Get("console").Get("client_secret"))
	}
	config := identity.Compile(first.OmitEmpty(), contracts, l.Lenient || l.Worker, l.Offline)
	if form := first.Canonical(); form != nil {
		canonical["identity"] = form
	}
	return config
}

// clientSecret resolves the console's OAuth secret. It must not be written in the file: credentials are not stored with
// a release, so other replicas would not have it.
func (l *loader) clientSecret(n *yamlfile.Node) {
	if text, _ := n.Scalar().(string); strings.HasPrefix(text, "${{") {
		r := resolver{loader: l, kind: &connector.Kind{}, settings: n, elsewhere: l.Worker}
		r.render(n, text)
		l.secrets = append(l.secrets, withoutShort(r.secrets)...)
	} else if n.Exists() {
		n.Rejectf(`must come from the environment or a file, as in ${{ env.CONSOLE_SECRET }} or ${{ file("console.secret") }}`)
	}
}
