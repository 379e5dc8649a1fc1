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

// MaxSteps bounds the work of one import. A step is a reference, a parameter, a schema or 64 bytes of one.
const MaxSteps = 3_000_000

// maxHops is how many references may lead one to the next.
const maxHops = 64

// description is an OpenAPI or Swagger document.
type description struct {
	root    canon.Object
	swagger bool
	// operations are in the order of their paths.
	operations []*operation
	// reads has the GET of each shape of path.
	reads map[string]*operation
	// hosts are the URLs that it names for all of them. An empty one stands for wherever it is served itself.
	hosts []string
	// schemas are those that kin-openapi is given only the index of.
	schemas []any
	// subtypes has, for the reference of each named schema, those of the schemas that extend it.
	subtypes map[string][]string
	steps    int
}

var methods = []string{"get", "post", "put", "patch", "delete", "head", "options", "trace"}

func describe(value any) (*description, error) {
	d := &description{root: objectOf(value), reads: map[string]*operation{}}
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
		if err := d.exhausted(); err != nil {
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
		d.operations = append(d.operations, &operation{path: path, fault: err})
	} else if objectOf(value)["$ref"] != nil { // any number of paths may share it
		d.steps += len(canon.Bytes(item)) / 64
	}
	for _, method := range methods {
		if written, has := item[method]; has {
			op := &operation{method: method, path: path, item: item, written: objectOf(written)}
			d.operations = append(d.operations, op)
			if method == "get" {
				d.reads[shapeOf(path)] = op
			}
		}
	}
}

func (d *description) exhausted() error {
	if d.steps > MaxSteps {
		return fmt.Errorf("writing out its references takes more than %d steps; choose fewer operations, with --tag or --path", MaxSteps)
	}
	return nil
}

var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// shapeOf is the same for the paths of one thing, whatever they call its parameters.
func shapeOf(path string) string {
	return strings.TrimSuffix(placeholder.ReplaceAllString(path, "{}"), "/")
}

// follow gives the object that a value is, or refers to.
func (d *description) follow(value any) (object canon.Object, err error) {
	for range maxHops {
		ref, refers := objectOf(value)["$ref"].(string)
		if !refers {
			return objectOf(value), nil
		}
		if value, err = d.target(ref); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its references go round in a circle")
}

// target looks only in the description itself.
func (d *description) target(ref string) (any, error) {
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
		} else if at = objectOf(at)[key]; at == nil {
			return nil, fmt.Errorf("it refers to %.100q, which is not there", ref)
		}
	}
	return at, nil
}

// pick copies those of some fields that an object has.
func pick(from canon.Object, keys ...string) canon.Object {
	picked := canon.Object{}
	for _, key := range keys {
		if value, has := from[key]; has {
			picked[key] = value
		}
	}
	return picked
}

// inherit is the fields of an operation, with those of the whole description where it has none.
func (d *description) inherit(op *operation, keys ...string) canon.Object {
	fields := pick(d.root, keys...)
	maps.Copy(fields, pick(op.written, keys...))
	return fields
}
