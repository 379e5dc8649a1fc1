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

	// maxSteps limits how many times schemas are applied in one validation. With recursive anyOf or oneOf, that number
	// grows exponentially with the depth of the value.
	maxSteps = 10 * MaxValues

	maxRegex = 1000 // bytes, for an argument of format regex
)

var errSteps = errors.New("too many steps")

// validator is a compiled schema with a step counter. It is not safe for concurrent use.
type validator struct {
	root     *jsonschema.Schema
	defaults map[*jsonschema.Schema]canon.Object // the source of each schema that has a default
	steps    int
}

func newValidator(document canon.Object) (*validator, error) {
	v := &validator{defaults: map[*jsonschema.Schema]canon.Object{}}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default loader reads files.
	compiler.AssertFormat()
	compiler.RegisterFormat(&jsonschema.Format{Name: "money", Validate: func(v any) error {
		_, err := money.From(v)
		return err
	}})
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL: location,
		Compile: func(ctx *jsonschema.CompilerContext, schema map[string]any) (jsonschema.SchemaExt, error) {
			compiled := ctx.Enqueue(nil)
			v.limitWork(compiled)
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

// limitWork bounds the work that one compiled schema does on a value. It hooks into the format check, because that is
// the only check whose failure skips the subschemas.
func (v *validator) limitWork(s *jsonschema.Schema) {
	format, unique := s.Format, s.UniqueItems
	s.UniqueItems = false // The library's check is quadratic for items with colliding hashes.
	s.Format = &jsonschema.Format{Validate: func(value any) (err error) {
		v.steps++
		if v.steps > maxSteps {
			return errSteps
		}
		if items, _ := value.([]any); unique && len(canon.Set(items)) < len(items) {
			return errors.New("has a duplicate item")
		}
		switch text, _ := value.(string); {
		case format == nil:
		case format.Name != "regex":
			err = format.Validate(value)
		case len(text) > maxRegex:
			err = fmt.Errorf("it is longer than %d bytes", maxRegex)
		default:
			_, err = syntax.Parse(text, syntax.Perl) // Compiling it would expand its repetitions.
		}
		if err != nil {
			return fmt.Errorf("is not valid as %s: %w", format.Name, err)
		}
		return nil
	}}
}
