package input

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/source"
)

// Limits on arguments.
const (
	MaxDepth = 32
	MaxText  = 512 << 10

	maxFaults = 20 // reported at once
)

var english = message.NewPrinter(language.English)

// Convert gives arguments their one spelling and their defaults. It does not
// validate them, and returns nil if they are not an object.
func (s *Schema) Convert(args any) canon.Object {
	if args == nil {
		args = canon.Object{}
	}
	object, _ := s.shape.convert(args, 0).(canon.Object)
	return object
}

// Faults says all that is wrong with converted arguments. Partial ones may
// leave out required fields.
func (s *Schema) Faults(args canon.Object, partial bool) []string {
	if args == nil {
		return []string{"args must be a JSON object"}
	}
	if err := measure("args", args, 0); err != nil {
		return []string{err.Error()}
	}
	var faults []string
	for _, cause := range causes(s.validator.Validate(args)) {
		if _, missing := cause.ErrorKind.(*kind.Required); !missing || !partial || len(cause.InstanceLocation) > 0 {
			faults = append(faults, s.describe(cause)...)
		}
	}
	slices.Sort(faults)
	faults = slices.Compact(faults)
	return faults[:min(len(faults), maxFaults)]
}

// Fields lists the names of the arguments that are declared.
func (s *Schema) Fields() []string {
	if s.shape == nil {
		return nil
	}
	return canon.Keys(s.shape.fields)
}

// causes lists the innermost errors, which are the ones that name a field.
func causes(err error) []*jsonschema.ValidationError {
	failure, is := errors.AsType[*jsonschema.ValidationError](err)
	if !is {
		return nil
	}
	if len(failure.Causes) == 0 {
		return []*jsonschema.ValidationError{failure}
	}
	var all []*jsonschema.ValidationError
	for _, cause := range failure.Causes {
		all = append(all, causes(cause)...)
	}
	return all
}

func (s *Schema) describe(cause *jsonschema.ValidationError) (faults []string) {
	path := strings.Join(append([]string{"args"}, cause.InstanceLocation...), ".")
	at := s.shape.at(cause.InstanceLocation)
	switch fault := cause.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range fault.Missing {
			faults = append(faults, fmt.Sprintf("%.100s.%s is missing", path, name))
		}
	case *kind.AdditionalProperties:
		for _, name := range fault.Properties {
			faults = append(faults, fmt.Sprintf("%.100s.%.100s is not a declared field; %s", path, name, source.Suggest(name, canon.Keys(at.fields))))
		}
	case *kind.FalseSchema:
		return []string{fmt.Sprintf("%.200s is not a declared field", path)}
	case *kind.Format:
		return []string{fmt.Sprintf("%.100s is not a valid %s: %.300v", path, fault.Want, fault.Err)}
	case *kind.Type:
		if at.kind == "money" {
			return []string{fmt.Sprintf(`%.100s must be money, such as {"currency": "GBP", "value": "1800.50"}`, path)}
		}
		return []string{fmt.Sprintf("%.100s must be of type %s, not %s", path, strings.Join(fault.Want, " or "), fault.Got)}
	default:
		return []string{fmt.Sprintf("%.100s: %.300s", path, fault.LocalizedString(english))}
	}
	return faults
}

func (s *shape) at(path []string) *shape {
	switch {
	case s == nil:
		return &shape{}
	case len(path) == 0:
		return s
	case s.fields[path[0]] != nil:
		return s.fields[path[0]].at(path[1:])
	}
	return s.elem.at(path[1:])
}
