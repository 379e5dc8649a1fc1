// Package openapi drafts contracts from the description of an HTTP API, in
// OpenAPI 3.0, 3.1 or Swagger 2.0. It reads only what it is handed and calls
// nothing, so a draft claims no more than the description says.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release"
)

// Options may all be left out.
type Options struct {
	// Name is that of the connector, and starts those of the actions. It is otherwise a word of the title.
	Name string
	// URL replaces the description's. Without a path, it gets the description's base path.
	URL string
	Choice
}

// OptionError is a fault of the options, not of the description.
type OptionError struct{ error }

// Drafts is what an import came to.
type Drafts struct {
	// Release is the text of a release in which every action is a draft.
	Release []byte
	Count   int
	Skipped []Skipped
}

// Skipped is an operation that could not be imported.
type Skipped struct {
	// Operation is its method and path, and its id if it has one.
	Operation string
	Reason    error
}

// importer is one import.
type importer struct {
	*description
	Options
	// server is the URL in the description that the connector stands for.
	server string
	known  map[string]*scheme
	// credential names the schemes that the connector sends.
	credential []string
}

var errTooMany = errors.New("its drafts are more than one file of a release may hold; choose fewer operations, with --tag or --path")

// Import drafts a contract for each chosen operation. One that cannot be imported does not stop the rest.
func Import(from io.Reader, options Options) (*Drafts, error) {
	value, err := read(from)
	if err != nil {
		return nil, err
	}
	d, err := describe(value)
	if err != nil {
		return nil, err
	}
	chosen, err := options.of(d.operations)
	if err != nil {
		return nil, err
	}
	options.Name = cmp.Or(options.Name, nameOf(textOf(objectOf(d.root["info"])["title"])))
	m := &importer{description: d, Options: options, server: d.home(chosen), known: d.schemes()}
	m.chooseCredential(chosen)
	return m.drafts(chosen)
}

func (m *importer) drafts(chosen []*operation) (*Drafts, error) {
	head, err := m.head(chosen)
	if err = cmp.Or(m.exhausted(), err); err != nil {
		return nil, err
	}
	drafts, names := &Drafts{Release: head}, actionNames(m.Name, m.operations)
	for _, op := range chosen {
		text, err := m.draft(op, names[op])
		if err != nil {
			drafts.Skipped = append(drafts.Skipped, Skipped{op.String() + when(op.id() != "", " ("+brief(op.id())+")"), err})
		} else {
			drafts.Release = fmt.Appendf(drafts.Release, "%s%s", when(drafts.Count > 0, "\n"), text)
			drafts.Count++
		}
		if len(drafts.Release) > yamlfile.MaxBytes {
			return nil, errTooMany
		} else if err := m.exhausted(); err != nil {
			return nil, err
		}
	}
	if yamlfile.Parse("", drafts.Release, &yamlfile.Diagnostics{}) == nil {
		return nil, errTooMany
	}
	return drafts, nil
}

const preface = `# Drafts from the description of %s.
# An action is never offered or run while it says draft: true. Delete those that no agent needs. For each of the
# others, settle the comments that start with "Review", and what no description can say:
#   effect     Every change is drafted as irreversible. A POST that only searches is a read.
#   identity   What makes two proposals one effect. If money moves, add amount too.
#   resource   If the API ignores case, give its names one spelling with canonical.
#   refused    Keep only the statuses which prove that nothing happened.
# Then give it a rule like this one, see what "doorsill try" says, and remove its draft: true.
#   policy:
#     - {name: %[2]s, actions: [%[2]s.ACTION], then: approve}
`

// head is the release up to its first action.
func (m *importer) head(chosen []*operation) ([]byte, error) {
	address, note := m.address()
	settings := newBlock().set("url", address).review(note)
	note = m.addCredential(settings, chosen)
	text, err := newBlock().set("version", 1).set("connectors", newBlock().set(m.Name, newBlock().set("http", settings).review(note))).text()
	if err != nil {
		return nil, err
	}
	r, err := release.Parse("", text, release.Options{Kinds: []*connector.Kind{http.Kind}, Lenient: true})
	if faults, is := errors.AsType[yamlfile.Diagnostics](err); is {
		for _, fault := range faults {
			if !fault.Warning && m.URL != "" && strings.HasSuffix(fault.Field, ".url") {
				return nil, OptionError{errors.New("--url " + fault.Message)}
			} else if !fault.Warning {
				return nil, fmt.Errorf("its connector would be faulty: %s: %s", fault.Field, fault.Message)
			}
		}
	} else if err != nil {
		return nil, err
	}
	r.Close()
	info := objectOf(m.root["info"])
	title := cmp.Or(joined(" ", brief(textOf(info["title"])), brief(textOf(info["version"]))), m.Name)
	return fmt.Appendf(nil, preface+"%[3]s\nactions:\n", escape.Text(title), m.Name, text), nil
}
