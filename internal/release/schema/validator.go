package schema

import (
	"errors"
	"fmt"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

const (
	location = "urn:doorsill:input"

	// maxSteps bounds how often a schema is applied to a value. Under choices
	// that refer to themselves, that grows exponentially with the value's depth.
	maxSteps = 10 * MaxValues

	maxRegex = 1000 // bytes, for an argument of format regex
)

var errSteps = errors.New("too many steps")

// validator counts its steps, so it is for one goroutine at a time.
type validator struct {
	root     *jsonschema.Schema
	defaults map[*jsonschema.Schema]canon.Object // the schemas that have one
	steps    int
}

func newValidator(document canon.Object) (*validator, error) {
	v := &validator{defaults: map[*jsonschema.Schema]canon.Object{}}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
	compiler.AssertFormat()
	compiler.RegisterFormat(&jsonschema.Format{Name: "money", Validate: func(v any) error { _, err := money.From(v); return err }})
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: location,
		Compile: func(ctx *jsonschema.CompilerContext, schema map[string]any) (jsonschema.SchemaExt, error) {
			compiled := ctx.Enqueue(nil)
			v.bound(compiled)
			if schema["default"] != nil {
				v.defaults[compiled] = schema
			}
			return nil, nil
		},
	})
	err := compiler.AddResource(location, document)
	if err == nil {
		v.root, err = compiler.Compile(location)
	}
	return v, err
}

// bound keeps the work of one compiled schema in proportion to the value. It
// hooks into the format, the one check whose failure skips all below it.
func (v *validator) bound(s *jsonschema.Schema) {
	format, unique := s.Format, s.UniqueItems
	s.UniqueItems = false // the library's is quadratic on lists that are made to collide
	s.Format = &jsonschema.Format{Validate: func(value any) (err error) {
		v.steps++
		if v.steps > maxSteps {
			return errSteps
		}
		if items, _ := value.([]any); unique && len(canon.Set(items)) < len(items) {
			return errors.New("has an item twice")
		}
		switch text, _ := value.(string); {
		case format == nil:
		case format.Name != "regex":
			err = format.Validate(value)
		case len(text) > maxRegex:
			err = fmt.Errorf("it is longer than %d bytes", maxRegex)
		default:
			_, err = syntax.Parse(text, syntax.Perl) // compiling it would multiply out its repeats
		}
		if err != nil {
			return fmt.Errorf("is not valid as %s: %w", format.Name, err)
		}
		return nil
	}}
}
