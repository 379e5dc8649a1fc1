// Package schema handles the JSON Schema of an action's input. It checks the schema itself, converts the loosely typed
// arguments that models send, and validates them. It does not know what the arguments are for.
//
// Start at [CompileWith], [Schema.Convert] and [Schema.Validate]. [Adapt] imports a third party's schema, and
// idempotency.go detects an argument that is an idempotency key.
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
	// Document is the schema that agents are given. Money is expanded to an object, and each object that declares
	// fields rejects other fields.
	Document canon.Object
	// Type is the type of the variable args in expressions.
	Type *expr.Type
	// ToolDefaults lists the defaults that are left for the tool to apply, in the format of [Defaults].
	ToolDefaults []string

	key        idempotencyKey
	shape      *shape
	validators sync.Pool
}

// Options describes how an action uses its arguments. It does not affect the schema's canonical form or digest.
type Options struct {
	// Tool is true if the arguments are passed unchanged to the tool that the schema came from, which applies its own
	// defaults.
	Tool bool
	// Reads reports whether the action uses the value of an argument. If so, that argument's default is still filled
	// in.
	Reads func(name string) bool
	// MayBeKey reports whether an argument may be treated as the target's idempotency key. If it is nil, none may.
	MayBeKey func(path []string) bool
}

// Compile compiles the schema at n, and reports validation errors on n and its children. After an error, only the
// result's Type may be relied on.
func Compile(n *yamlfile.Node) *Schema { return CompileWith(n, Options{}) }

// CompileWith is like [Compile], with options for the input of an action.
func CompileWith(n *yamlfile.Node, options Options) *Schema {
	if !n.IsMap() {
		n.Errorf("must be a JSON Schema; write {type: object} for an action without arguments")
		return &Schema{Type: expr.Any}
	}
	c := checker{root: n}
	c.check(n)
	if kind := n.Get("type"); kind.Exists() && kind.Scalar() != "object" {
		kind.Errorf("must be object, because an action takes named arguments")
	}
	if !c.checkReferences() {
		return &Schema{Type: expr.Any}
	}
	d := newDocument(n.Value().(canon.Object))
	d.expand()
	n.SetCanonical(canonicalForm(d.root))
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
	if parts > maxParts {
		reportTooLarge(n)
		return &Schema{Type: expr.Any}
	}
	if !c.invalid {
		s.compileValidator(n, known)
	}
	return s
}

// compileValidator builds the validator, and checks each default against its schema.
func (s *Schema) compileValidator(n *yamlfile.Node, known shapes) {
	v, err := newValidator(known.root)
	if invalid, is := errors.AsType[*jsonschema.SchemaValidationError](err); is {
		for _, cause := range causes(invalid.Err) {
			at := locate(n, cause.InstanceLocation)
			at.Rejectf("is not valid JSON Schema: %s", cause.ErrorKind.LocalizedString(english))
		}
		return
	}
	if err != nil {
		n.Errorf("is not valid JSON Schema: %s", strings.ReplaceAll(err.Error(), location, ""))
		return
	}
	// An invalid default would invalidate every proposal that omits the argument.
	for compiled, schema := range v.defaults {
		at := known.of(schema)
		if problems := v.validate(compiled, at, "default", at.convert(schema["default"]), false); problems != nil {
			_, pointer, _ := strings.Cut(compiled.Location, "#")
			locate(n, splitPointer(pointer)).Get("default").Errorf("does not match its own schema: %s", problems[0])
		}
	}
	s.validators.New = func() any {
		another, _ := newValidator(known.root) // The same schema compiled above.
		return another
	}
	s.validators.Put(v)
}

// splitPointer splits a JSON pointer in URL fragment form, such as #/$defs/name, into its tokens.
func splitPointer(fragment string) []string {
	pointer, _ := url.PathUnescape(strings.TrimPrefix(fragment, "#"))
	return slices.Collect(jsontext.Pointer(pointer).Tokens())
}

// descend follows a path from n as far as it exists, and reports whether it reached the end.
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
