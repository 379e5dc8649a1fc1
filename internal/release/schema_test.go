package release_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

func editorSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	parsed, err := canon.Parse(release.Schema)
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("urn:release", parsed); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("urn:release")
}

// walkObjects visits each part of a schema that lists its fields. It calls visit with each mapping of v that the part
// describes, and once with nil.
func closed(s *jsonschema.Schema, v any, visit func(*jsonschema.Schema, canon.Object)) {
	for _, same := range slices.Concat(s.AllOf, s.AnyOf, []*jsonschema.Schema{s.Ref}) {
		if same != nil {
			closed(same, v, visit)
		}
	}
	object, _ := v.(canon.Object)
	if s.Properties != nil {
		visit(s, object)
	}
	for name, property := range s.Properties {
		closed(property, object[name], visit)
	}
	if each, is := s.AdditionalProperties.(*jsonschema.Schema); is {
		for _, value := range append(slices.Collect(maps.Values(object)), nil) {
			closed(each, value, visit)
		}
	}
	if each, is := s.Items.(*jsonschema.Schema); is {
		items, _ := v.([]any)
		for _, item := range append(items, nil) {
			closed(each, item, visit)
		}
	}
}

func TestReleaseWithEveryFieldLoadsAndValidates(t *testing.T) {
	text := read(t, "testdata/everything.yaml")
	load(t, text)
	schema, used := editorSchema(t), map[string]bool{}
	if err := schema.Validate(document(t, text)); err != nil {
		t.Error(err)
	}
	closed(schema, document(t, text), func(s *jsonschema.Schema, object canon.Object) {
		for name := range s.Properties {
			used[name] = used[name] || object[name] != nil
		}
	})
	for name, is := range used {
		if !is {
			t.Errorf("everything.yaml does not use %s", name)
		}
	}
}

// The loader's error for an unknown key lists the keys that it accepts there. This test compares them with the schema.
func TestSchemaFieldsMatchLoader(t *testing.T) {
	t.Parallel()
	const unknown = "zzzzzzzz"
	schema, root := editorSchema(t), document(t, read(t, "testdata/everything.yaml"))
	known := map[*jsonschema.Schema][]string{}
	closed(schema, root, func(s *jsonschema.Schema, object canon.Object) {
		known[s] = slices.Clip(known[s])
		if object == nil {
			return
		}
		object[unknown] = true
		defer delete(object, unknown)
		if schema.Validate(root) == nil {
			t.Errorf("%s accepts an unknown key", s.Location)
		}
		for _, fault := range faultsOf(t, multiline(t, root)) {
			if _, choices, is := strings.Cut(fault.Message, "choose from "); is && strings.HasSuffix(fault.Field, unknown) {
				known[s] = append(known[s], strings.Split(choices, ", ")...)
				return
			}
		}
		t.Errorf("the loader accepts an unknown key in %s", s.Location)
	})
	for s, fields := range known {
		for _, kind := range kinds {
			if slices.Contains(fields, "connector") && slices.Contains(fields, "ok") { // a call may be of any kind
				fields = append(fields, kind.Fields...)
			}
		}
		slices.Sort(fields)
		if got, want := canon.Keys(s.Properties), slices.Compact(fields); !slices.Equal(got, want) {
			t.Errorf("%s has\n%v, and the loader knows\n%v", s.Location, got, want)
		}
	}
}
