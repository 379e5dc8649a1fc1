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

// newSpec says how a door reads JSON, and begins its OpenAPI document.
func newSpec(name, description, version string) huma.Config {
	spec := huma.DefaultConfig("Doorsill "+name+" door", version)
	spec.Info.Description = description
	spec.DocsPath, spec.SchemasPath, spec.CreateHooks = "", "", nil // the docs page would load from a CDN
	spec.RejectUnknownQueryParameters = true
	spec.Formats = map[string]huma.Format{"application/json": format, "json": format}
	spec.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	spec.Security = []map[string][]string{{"token": {}}}
	spec.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[api.Decimal](), reflect.TypeFor[decimal]())
	return spec
}

// schemaName keeps the parts of an envelope apart from the API's own types of the same names.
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

// format refuses duplicate keys, unknown or wrongly cased fields and deep nesting.
var format = huma.Format{
	Marshal: func(w io.Writer, v any) error {
		whole, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // one write, so that a slow reader is counted for all of it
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

// Decoder reads JSON that does not come as a body, under the checks that a body of type T would meet.
func Decoder[T, P any](d *Door[P]) func(value any) (T, error) {
	schemas := d.api.OpenAPI().Components.Schemas
	schema := schemas.Schema(reflect.TypeFor[T](), true, "")
	return func(value any) (read T, err error) {
		var result huma.ValidateResult
		huma.Validate(schemas, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
		if len(result.Errors) > 0 {
			return read, fmt.Errorf("%s", strings.TrimPrefix(huma.NewError(http.StatusBadRequest, "", result.Errors...).Error(), ": "))
		}
		return read, format.Unmarshal(canon.Bytes(value), &read)
	}
}
