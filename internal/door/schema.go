package door

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// newSpec returns the huma configuration of a door: its JSON format and the header of its OpenAPI document.
func newSpec(name, description, version string) huma.Config {
	spec := huma.DefaultConfig("Doorsill "+name+" door", version)
	spec.Info.Description = description
	spec.DocsPath, spec.SchemasPath, spec.CreateHooks = "", "", nil // the docs page would load scripts from a CDN
	spec.RejectUnknownQueryParameters = true
	spec.Formats = map[string]huma.Format{"application/json": strictJSON, "json": strictJSON}
	spec.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	spec.Security = []map[string][]string{{"token": {}}}
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[api.Decimal](), reflect.TypeFor[decimal]())
	return spec
}

// schemaName prefixes the names of the envelope's types, which would otherwise collide with types in package api.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if envelope := reflect.TypeFor[evidence.Envelope](); t != envelope && t.PkgPath() == envelope.PkgPath() {
		return envelope.Name() + name
	}
	return name
}

type decimal string

func (decimal) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "An exact decimal.", OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}}
}

// strictJSON rejects duplicate keys, unknown fields, fields in the wrong case and deep nesting.
var strictJSON = huma.Format{
	Marshal: func(w io.Writer, v any) error {
		whole, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // one write, so that the slow reader limit counts all of it
		if err == nil {
			_, err = w.Write(append(whole, '\n'))
		}
		return err
	},
	Unmarshal: func(data []byte, v any) (err error) {
		if loose, is := v.(*any); is {
			*loose, err = canon.Parse(data)
			return err
		}
		return json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	},
}

// Decoder returns a function that validates and decodes a JSON value exactly as if it were a request body of type T. It
// is for values that are embedded in another protocol.
func Decoder[T, P any](d *Door[P]) func(value any) (T, error) {
	schemas := d.api.OpenAPI().Components.Schemas
	schema := schemas.Schema(reflect.TypeFor[T](), true, "")
	return func(value any) (read T, err error) {
		var result huma.ValidateResult
		huma.Validate(schemas, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
		if len(result.Errors) > 0 {
			return read, fmt.Errorf("%s", strings.TrimPrefix(huma.NewError(http.StatusBadRequest, "", result.Errors...).Error(), ": "))
		}
		return read, strictJSON.Unmarshal(canon.Bytes(value), &read)
	}
}
