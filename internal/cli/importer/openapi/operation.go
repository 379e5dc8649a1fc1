package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// maxParameters limits the parameters of one operation.
const maxParameters = 1000

// operation is one method on one path.
type operation struct {
	// Operation is nil until load has been called.
	*openapi3.Operation
	// method is empty if the whole path item is invalid.
	method, path  string
	item, written canon.Object // the path item and the operation, as in the description
	loadErr       error
}

func (op *operation) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s %.200s", strings.ToUpper(op.method), op.path))
}

func (op *operation) id() string { return textOf(op.written["operationId"]) }

func (op *operation) parameter(in, name string) *openapi3.Parameter {
	for _, p := range op.Parameters {
		if p.Value.In == in && (p.Value.Name == name || in == "header" && strings.EqualFold(p.Value.Name, name)) {
			return p.Value
		}
	}
	return nil
}

// hasResponse reports whether the operation describes a response with this status.
func (op *operation) hasResponse(status int) bool {
	return op.Responses.Value(strconv.Itoa(status)) != nil
}

// success returns the response that the operation gives on success, or an empty one if none is described.
func (op *operation) success() *openapi3.Response {
	for _, status := range []string{"200", "201", "202", "2XX", "204", "default"} {
		if answer := op.Responses.Value(status); answer != nil {
			return answer.Value
		}
	}
	return &openapi3.Response{}
}

func (op *operation) hasETag() bool {
	return slices.ContainsFunc(canon.Keys(op.success().Headers), func(name string) bool {
		return strings.EqualFold(name, "ETag")
	})
}

// load parses an operation into the OpenAPI 3 model, whichever version describes it.
//
// kin-openapi is given an outline of one operation, never the whole file. Its loader rejects a whole description for
// one broken reference, and it stores the numbers in schemas as floats. In the outline, references are already
// followed, and each schema is replaced by its index in d.schemas.
func (d *description) load(op *operation) error {
	if op.Operation != nil || op.loadErr != nil {
		return op.loadErr
	}
	outline, err := d.outline(op)
	op.loadErr = err
	if err != nil {
		return err
	}
	text := canon.Bytes(outline)
	d.steps += len(text) / 64
	if d.swagger {
		var old openapi2.Operation
		err = old.UnmarshalJSON(text)
		if err == nil {
			op.Operation, err = openapi2conv.ToV3Operation(&openapi3.Components{}, nil, &old, nil)
		}
	} else {
		op.Operation = openapi3.NewOperation()
		err = op.UnmarshalJSON(text)
	}
	if err != nil {
		op.loadErr = fmt.Errorf("it is not a valid OpenAPI operation: %w", err)
	}
	return op.loadErr
}

func (d *description) outline(op *operation) (canon.Object, error) {
	if op.written == nil {
		return nil, errors.New("its entry is empty, or not a mapping")
	}
	parameters, err := d.parameters(op)
	if err != nil {
		return nil, err
	}
	outline := canon.Object{"responses": d.responses(op)}
	if d.swagger {
		for key, media := range d.inherit(op, "consumes", "produces") {
			outline[key] = canon.List(media)
		}
		d.addSwaggerParameters(outline, parameters)
		return outline, nil
	}
	for _, p := range parameters {
		entry := pick(p, "name", "in", "required", "style", "explode")
		if p["schema"] != nil {
			entry["schema"] = d.index(canon.Object{"allOf": p["schema"], "description": p["description"]})
		}
		outline["parameters"] = append(canon.List(outline["parameters"]), entry)
	}
	body, err := d.follow(op.written["requestBody"])
	if body != nil {
		outline["requestBody"] = canon.Object{"required": body["required"] == true, "content": d.content(body)}
	}
	return outline, err
}

// parameters returns the path item's parameters, overridden and extended by the operation's own.
func (d *description) parameters(op *operation) (all []canon.Object, err error) {
	shared, own := canon.List(op.item["parameters"]), canon.List(op.written["parameters"])
	if len(shared)+len(own) > maxParameters {
		return nil, fmt.Errorf("it has more than %d parameters", maxParameters)
	}
	positions, known := map[[2]string]int{}, []string{"path", "query", "header", "cookie"}
	if d.swagger {
		known = []string{"path", "query", "header", "body", "formData"}
	}
	for _, written := range slices.Concat(shared, own) {
		p, err := d.follow(written)
		key := [2]string{textOf(p["in"]), textOf(p["name"])}
		switch at, seen := positions[key]; {
		case err != nil:
			return nil, err
		case key[1] == "" && key[0] != "body":
			return nil, errors.New("one of its parameters has no name")
		case !slices.Contains(known, key[0]):
			return nil, fmt.Errorf("its parameter %.60q is in %.20q; %s", key[1], key[0], yamlfile.Suggest(key[0], known))
		case seen:
			all[at] = p
		default:
			positions[key] = len(all)
			all = append(all, p)
		}
	}
	return all, nil
}

// addSwaggerParameters adds Swagger 2.0 parameters to an outline. Form fields are combined into one body. Any other
// parameter, except for the body, serves as its own schema.
func (d *description) addSwaggerParameters(outline canon.Object, parameters []canon.Object) {
	entries, fields, required, media := []any{}, canon.Object{}, []any{}, formMedia
	for _, p := range parameters {
		entry := pick(p, "name", "in", "required", "type")
		// kin-openapi treats a list with no collectionFormat as a repeated parameter, but Swagger's default is csv.
		switch format := cmp.Or(textOf(p["collectionFormat"]), "csv"); {
		case p["in"] == "formData":
			fields[textOf(p["name"])] = p
			if p["required"] == true {
				required = append(required, p["name"])
			}
			if p["type"] == "file" {
				media = "multipart/form-data"
			}
			continue
		case p["in"] == "body":
			entry["schema"] = d.index(p["schema"])
		case format == "csv" || p["in"] == "query" && format != "tsv":
			entry["schema"], entry["collectionFormat"] = d.index(canon.Object{"allOf": []any{p["schema"], p}}), format
		}
		entries = append(entries, entry)
	}
	if len(fields) > 0 {
		form := d.index(canon.Object{"properties": fields, "required": required})
		entries = append(entries, canon.Object{"in": "body", "required": true, "schema": form})
		consumes := canon.List(outline["consumes"])
		if slices.Contains(consumes, "multipart/form-data") && !slices.Contains(consumes, formMedia) {
			media = "multipart/form-data"
		}
		outline["consumes"] = []any{media}
	}
	outline["parameters"] = entries
}

// responses returns the outline of an operation's responses. An invalid one is kept with only its status, because no
// argument depends on it.
func (d *description) responses(op *operation) canon.Object {
	all := canon.Object{}
	for status, written := range objectOf(op.written["responses"]) {
		response, _ := d.follow(written)
		entry, headers := canon.Object{}, canon.Object{}
		for name := range objectOf(response["headers"]) {
			headers[name] = canon.Object{}
		}
		entry["headers"] = headers
		switch {
		case !d.swagger:
			entry["content"] = d.content(response)
		case response["schema"] != nil:
			entry["schema"] = d.index(response["schema"])
		}
		all[status] = entry
	}
	return all
}

func (d *description) content(holder canon.Object) canon.Object {
	all := canon.Object{}
	for media, written := range objectOf(holder["content"]) {
		encodings := canon.Object{}
		for name, encoding := range objectOf(objectOf(written)["encoding"]) {
			encodings[name] = pick(objectOf(encoding), "style", "explode")
		}
		all[media] = canon.Object{"schema": d.index(objectOf(written)["schema"]), "encoding": encodings}
	}
	return all
}

// index stores a schema in d.schemas, and returns a reference to it for an outline.
func (d *description) index(schema any) canon.Object {
	d.schemas = append(d.schemas, schema)
	return canon.Object{"$ref": strconv.Itoa(len(d.schemas) - 1)}
}

// indexed returns the original schema for a reference from index, or nil.
func (d *description) indexed(ref *openapi3.SchemaRef) any {
	if ref == nil || ref.Ref == "" {
		return nil
	}
	index, _ := strconv.Atoi(ref.Ref) // index wrote this number.
	return d.schemas[index]
}

const (
	jsonMedia = "application/json"
	formMedia = "application/x-www-form-urlencoded"
)

// preferredMedia returns the media type in content that the connector supports best, or "".
func preferredMedia(content openapi3.Content) string {
	for _, suffix := range []string{jsonMedia, "merge-patch+json", "json", formMedia, "*/*"} {
		for _, media := range canon.Keys(content) {
			if bare := bareMedia(media); strings.HasSuffix(bare, suffix) && !strings.HasSuffix(bare, "ndjson") {
				return media
			}
		}
	}
	return ""
}

func bareMedia(media string) string {
	bare, _, _ := strings.Cut(media, ";")
	return strings.ToLower(strings.TrimSpace(bare))
}
