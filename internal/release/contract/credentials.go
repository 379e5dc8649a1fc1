package contract

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var credentialName = regexp.MustCompile(`(?i)token|password|passwd|passphrase|credential|cookie|session|jwt|api_?key|_(key|secret)$|(^|_)(pass|pwd)$`)

// credentials lists the values of the sensitive facts that are credentials, and so are hidden from
// people and the record too: those that are sent in a header, and those that are named like one.
func (c *Contract) credentials(facts canon.Object) (values []string) {
	for _, path := range c.sensitive {
		if path[0] != "state" {
			continue
		}
		// The path may name a whole read, of which only some facts are credentials.
		for _, read := range c.reads {
			for _, fact := range canon.Keys(read.keep) {
				at := []string{read.name, fact}
				shared := min(len(at), len(path)-1)
				if !slices.Equal(at[:shared], path[1:][:shared]) {
					continue
				}
				at = append(at, path[1+shared:]...)
				if credentialName.MatchString(at[len(at)-1]) || c.sendsInHeader("state."+strings.Join(at, ".")) {
					replaceAt(facts, at, func(v any) any { values = leaves(values, v); return v })
				}
			}
		}
	}
	return values
}

func (c *Contract) sendsInHeader(path string) bool {
	calls := []call{c.Execute.call}
	if c.Resume != nil {
		calls = append(calls, c.Resume.call)
	}
	for _, read := range c.reads {
		calls = append(calls, read.call)
	}
	for _, read := range c.readback.fetches() {
		calls = append(calls, read.call)
	}
	return slices.ContainsFunc(calls, func(made call) bool { return made.fields["headers"].Reads(path) })
}
