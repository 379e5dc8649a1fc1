package evidence_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
)

var update = flag.Bool("update", false, "write the files that the tests compare with")

func TestEnvelopeSchemaIsUpToDate(t *testing.T) {
	schema, err := jsonschema.For[evidence.Envelope](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[api.Duration]():    {Type: "string"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	relax(schema)
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "Doorsill envelope, version 1"
	want, _ := json.MarshalIndent(schema, "", "  ")
	want = append(want, '\n')
	if *update {
		err = os.WriteFile("envelope.schema.json", want, 0o644)
	} else if !bytes.Equal(evidence.EnvelopeSchema, want) {
		t.Error("envelope.schema.json is out of date; run this test with -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

// relax allows additional properties, which later versions may add, and removes the null type from optional fields.
func relax(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	s.AdditionalProperties = nil
	if len(s.Types) == 2 {
		s.Type, s.Types = s.Types[1], nil
	}
	relax(s.Items)
	for _, property := range s.Properties {
		relax(property)
	}
}
