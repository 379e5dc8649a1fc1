// Package schema owns an action's input schema: it checks the schema itself,
// converts arguments as models really send them, and validates them. It does
// not know what the arguments are for.
package schema

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// Schema is a compiled input schema. It is safe for concurrent use.
type Schema struct {
	// Document is the schema as agents are given it: money is spelled out, and
	// each object that declares fields refuses others.
	Document canon.Object
	// Type is what expressions know of the arguments.
	Type *expr.Type
	// ToolDefaults lists the defaults that are left to the tool, as [Defaults] writes them.
	ToolDefaults []string

	key        idempotencyKey
	shape      *shape
	validators sync.Pool
}

// Options say what an action does with its arguments. Neither changes the meaning that is digested.
type Options struct {
	// Tool says that they go as they are to the tool whose schema this is, and which applies its own defaults.
	Tool bool
	// Reads reports whether the action needs the value of an argument, which then keeps its default.
	Reads func(name string) bool
	// MayBeKey, if set, reports whether an argument may be taken for the target's idempotency key.
	MayBeKey func(path []string) bool
}

// Compile checks the schema at n. After a fault, the result still has a Type.
func Compile(n *yamlfile.Node) *Schema { return CompileWith(n, Options{}) }

// CompileWith is [Compile] for the input of an action.
func CompileWith(n *yamlfile.Node, options Options) *Schema {
	if !n.IsMap() {
		n.Errorf("must be a JSON Schema; write {type: object} for an action without arguments")
		return &Schema{Type: expr.Any}
	}
	c := checker{root: n}
	c.check(n)
	if kind := n.Get("type"); kind.Exists() && kind.Scalar() != "object" {
		kind.Errorf("must be object, because arguments have names")
	}
	if !c.checkReferences() {
		return &Schema{Type: expr.Any}
	}
	d := newDocument(n.Value().(canon.Object))
	d.expand()
	n.SetCanonical(meaning(d.root))
	if options.Tool {
		walk(d.root, allowNullInEnum)
	}
	key := findKey(d.root, options.MayBeKey)
	key.makeOptional(d.root)
	known, parts := shapes{d, map[uintptr]*shape{}}, 0
	s := &Schema{Document: key.hide(d.root), key: key, shape: known.of(d.root)}
	if options.Tool {
		s.ToolDefaults = s.shape.removeDefaults(options.Reads)
	}
	s.Type = s.shape.exprType(nil, &parts)
	if parts > MaxParts {
		refuseSize(n)
		return &Schema{Type: expr.Any}
	}
	if !c.faulty {
		s.compile(n, known)
	}
	return s
}

func (s *Schema) compile(n *yamlfile.Node, known shapes) {
	v, err := newValidator(known.root)
	if invalid, is := errors.AsType[*jsonschema.SchemaValidationError](err); is {
		for _, cause := range causes(invalid.Err) {
			at := locate(n, cause.InstanceLocation)
			at.Errorf("is not valid JSON Schema: %s", cause.ErrorKind.LocalizedString(english))
			at.Mute()
		}
		return
	} else if err != nil {
		n.Errorf("is not valid JSON Schema: %s", strings.ReplaceAll(err.Error(), location, ""))
		return
	}
	// A default that does not fit would make every proposal that leaves it out invalid.
	for compiled, schema := range v.defaults {
		at := known.of(schema)
		if faults := v.faults(compiled, at, "default", at.convert(schema["default"]), false); faults != nil {
			_, pointer, _ := strings.Cut(compiled.Location, "#")
			locate(n, steps(pointer)).Get("default").Errorf("does not fit its own schema: %s", faults[0])
		}
	}
	s.validators.New = func() any {
		another, _ := newValidator(known.root) // it has compiled once
		return another
	}
	s.validators.Put(v)
}

// steps splits a JSON pointer, as a URL's fragment spells it.
func steps(fragment string) []string {
	pointer, _ := url.PathUnescape(strings.TrimPrefix(fragment, "#"))
	return slices.Collect(jsontext.Pointer(pointer).Tokens())
}

// descend follows a path from n for as long as it exists, and reports whether that was to its end.
func descend(n *yamlfile.Node, path []string) (*yamlfile.Node, bool) {
	for _, key := range path {
		switch index, err := strconv.Atoi(key); {
		case err == nil && n.IsList() && 0 <= index && index < len(n.Items()):
			n = n.Items()[index]
		case n.Get(key).Exists():
			n = n.Get(key)
		default:
			return n, false
		}
	}
	return n, true
}

func locate(n *yamlfile.Node, path []string) *yamlfile.Node {
	nearest, _ := descend(n, path)
	return nearest
}
