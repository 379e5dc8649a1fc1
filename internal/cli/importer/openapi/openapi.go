// Package openapi drafts contracts from the description of an HTTP API, in OpenAPI 3.0, 3.1 or Swagger 2.0. It reads
// only the document that it is given and makes no network calls, so a draft claims no more than the description says.
// Whatever it cannot decide is left as a "Review:" comment.
//
// Start at [Import]. For each operation, request.go maps the parameters to arguments, readback.go looks for a GET that
// shows the change, and draft.go assembles the contract.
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

// Options configures an import. Every field is optional.
type Options struct {
	// Name is the connector's name and the prefix of the actions. It defaults to a word from the API's title.
	Name string
	// URL overrides the description's server URL. If it has no path, the description's base path is appended.
	URL string
	Filter
}

// OptionError is an error that is caused by the options, not by the description.
type OptionError struct{ error }

// Drafts is the result of an import.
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

// importer holds the state of one import.
type importer struct {
	*description
	Options
	// server is the URL in the description that the connector is for.
	server          string
	securitySchemes map[string]*scheme
	// credential names the schemes that the connector sends.
	credential []string
}

var errTooMany = errors.New("its drafts are too large for one release file; choose fewer operations, with --tag or --path")

// Import drafts a contract for each selected operation. An operation that cannot be imported is listed in Skipped, and
// does not stop the others.
func Import(from io.Reader, options Options) (*Drafts, error) {
	value, err := readDocument(from)
	if err != nil {
		return nil, err
	}
	d, err := parseDescription(value)
	if err != nil {
		return nil, err
	}
	chosen, err := options.apply(d.operations)
	if err != nil {
		return nil, err
	}
	options.Name = cmp.Or(options.Name, nameFromTitle(textOf(objectOf(d.root["info"])["title"])))
	m := &importer{description: d, Options: options, server: d.defaultServer(chosen), securitySchemes: d.schemes()}
	m.chooseCredential(chosen)
	return m.drafts(chosen)
}

func (m *importer) drafts(chosen []*operation) (*Drafts, error) {
	head, err := m.header(chosen)
	if err := m.checkSteps(); err != nil {
		return nil, err
	}
	if err != nil {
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
		}
		if err := m.checkSteps(); err != nil {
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
# others, resolve the comments that start with "Review", and check these fields, which a description cannot decide:
#   effect     Every change is drafted as irreversible. A POST that only searches is a read.
#   identity   What makes two proposals duplicates. If money moves, add amount too.
#   resource   If the API ignores case, normalize names with canonical.
#   refused    Keep only the statuses which prove that nothing happened.
# Then give it a rule like this one, see what "doorsill try" says, and remove its draft: true.
#   policy:
#     - {name: %[2]s, actions: [%[2]s.ACTION], then: approve}
`

// header returns the text of the release up to its first action.
func (m *importer) header(chosen []*operation) ([]byte, error) {
	address, note := m.address()
	settings := newBlock().set("url", address).review(note)
	note = m.addCredential(settings, chosen)
	connectors := newBlock().set(m.Name, newBlock().set("http", settings).review(note))
	text, err := newBlock().set("version", 1).set("connectors", connectors).text()
	if err != nil {
		return nil, err
	}
	r, err := release.Parse("", text, release.Options{Kinds: []*connector.Kind{http.Kind}, Lenient: true})
	if diagnostics, is := errors.AsType[yamlfile.Diagnostics](err); is {
		for _, d := range diagnostics {
			if d.Warning {
				continue
			}
			if m.URL != "" && strings.HasSuffix(d.Field, ".url") {
				return nil, OptionError{errors.New("--url " + d.Message)}
			}
			return nil, fmt.Errorf("its connector would be invalid: %s: %s", d.Field, d.Message)
		}
	} else if err != nil {
		return nil, err
	}
	r.Close()
	info := objectOf(m.root["info"])
	title := cmp.Or(joined(" ", brief(textOf(info["title"])), brief(textOf(info["version"]))), m.Name)
	return fmt.Appendf(nil, preface+"%[3]s\nactions:\n", escape.Text(title), m.Name, text), nil
}
