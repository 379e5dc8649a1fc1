package openapi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// maxSteps limits the work of one import. A step is one reference, parameter or schema, or 64 bytes of one.
const maxSteps = 3_000_000

// maxHops limits the length of a chain of references.
const maxHops = 64

// description is an OpenAPI or Swagger document.
type description struct {
	root    canon.Object
	swagger bool
	// operations are sorted by path.
	operations []*operation
	// gets maps each normalized path to its GET operation.
	gets map[string]*operation
	// hosts lists the default server URLs. An empty one means the host that serves the description.
	hosts []string
	// schemas holds the original schemas. kin-openapi is given only an index into it; see load.
	schemas []any
	// subtypes maps the reference of each named schema to those of the schemas that extend it.
	subtypes map[string][]string
	steps    int
}

var methods = []string{"get", "post", "put", "patch", "delete", "head", "options", "trace"}

func parseDescription(value any) (*description, error) {
	d := &description{root: objectOf(value), gets: map[string]*operation{}}
	version := textOf(d.root["openapi"]) + textOf(d.root["swagger"])
	d.swagger = d.root["swagger"] != nil
	switch {
	case version == "":
		return nil, errors.New("it is not an OpenAPI description: it has no version under openapi or swagger")
	case !regexp.MustCompile(`^(2(\.0)?|3(\.[01](\..*)?)?)$`).MatchString(version) || d.swagger != (version[0] == '2'):
		return nil, fmt.Errorf("its version is %.20q; Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1 can be imported", version)
	}
	d.hosts = d.servers(d.root)
	if d.hosts == nil {
		d.hosts = []string{""}
	}
	d.subtypes = d.findSubtypes()
	paths := objectOf(d.root["paths"])
	for _, path := range canon.Keys(paths) {
		if !strings.HasPrefix(path, "x-") {
			d.add(path, paths[path])
		}
		if err := d.checkSteps(); err != nil {
			return nil, err
		}
	}
	if d.operations == nil {
		return nil, errors.New("it has no operations under paths")
	}
	return d, nil
}

func (d *description) add(path string, value any) {
	item, err := d.follow(value)
	if err != nil {
		d.operations = append(d.operations, &operation{path: path, loadErr: err})
	} else if objectOf(value)["$ref"] != nil { // Many paths may refer to one large item.
		d.steps += len(canon.Bytes(item)) / 64
	}
	for _, method := range methods {
		if written, has := item[method]; has {
			op := &operation{method: method, path: path, item: item, written: objectOf(written)}
			d.operations = append(d.operations, op)
			if method == "get" {
				d.gets[normalizePath(path)] = op
			}
		}
	}
}

// checkSteps returns an error once the import has exceeded maxSteps.
func (d *description) checkSteps() error {
	if d.steps > maxSteps {
		return fmt.Errorf("expanding its references takes more than %d steps; choose fewer operations, with --tag or --path", maxSteps)
	}
	return nil
}

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// normalizePath removes the parameter names and any trailing slash, so that paths to the same resource are equal.
func normalizePath(path string) string {
	return strings.TrimSuffix(placeholder.ReplaceAllString(path, "{}"), "/")
}

// follow returns value as an object, after following any chain of $ref.
func (d *description) follow(value any) (object canon.Object, err error) {
	for range maxHops {
		ref, refers := objectOf(value)["$ref"].(string)
		if !refers {
			return objectOf(value), nil
		}
		if value, err = d.resolveRef(ref); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references form a cycle")
}

// resolveRef returns the value that a reference points to. It never reads another file or a URL.
func (d *description) resolveRef(ref string) (any, error) {
	d.steps += 1 + len(ref)/64
	pointer, inside := strings.CutPrefix(ref, "#")
	if !inside {
		return nil, fmt.Errorf("it refers to %.100q, outside this file, which is not read; bundle the description into one file", ref)
	}
	if plain, err := url.PathUnescape(pointer); err == nil {
		pointer = plain
	}
	var at any = d.root
	for key := range jsontext.Pointer("/" + strings.TrimPrefix(pointer, "/")).Tokens() {
		list, _ := at.([]any)
		if index, err := strconv.ParseUint(key, 10, 31); err == nil && int(index) < len(list) {
			at = list[index]
			continue
		}
		at = objectOf(at)[key]
		if at == nil {
			return nil, fmt.Errorf("it refers to %.100q, which does not exist", ref)
		}
	}
	return at, nil
}

// pick returns a new object with only these keys of from.
func pick(from canon.Object, keys ...string) canon.Object {
	picked := canon.Object{}
	for _, key := range keys {
		if value, has := from[key]; has {
			picked[key] = value
		}
	}
	return picked
}

// inherit returns these fields of an operation, using the description's top-level value for each one that it lacks.
func (d *description) inherit(op *operation, keys ...string) canon.Object {
	fields := pick(d.root, keys...)
	maps.Copy(fields, pick(op.written, keys...))
	return fields
}
