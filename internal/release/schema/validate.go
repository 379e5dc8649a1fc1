package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

const maxFaults = 20 // reported at once

var english = message.NewPrinter(language.English)

// Faults says all that is wrong with converted arguments. Partial ones may
// leave out required fields.
func (s *Schema) Faults(args canon.Object, partial bool) []string {
	if args == nil {
		return []string{"args must be a JSON object"}
	}
	v := s.validators.Get().(*validator)
	defer s.validators.Put(v)
	return v.faults(v.root, s.shape, "args", args, partial)
}

// Fields lists the names of the arguments that are declared.
func (s *Schema) Fields() []string { return canon.Keys(s.shape.at(nil).fields) }

// Required lists the arguments that must be given, since they have no default.
func (s *Schema) Required() []string {
	root := s.shape.at(nil)
	return slices.DeleteFunc(s.Fields(), func(name string) bool {
		return !slices.Contains(root.required, any(name)) || root.defaults[name] != nil
	})
}

func (v *validator) faults(schema *jsonschema.Schema, root *shape, name string, value any, partial bool) []string {
	if fault := excess(value, 0, new(int)); fault != "" {
		return []string{name + fault}
	}
	v.steps = 0
	err := schema.Validate(value)
	if v.steps > maxSteps {
		return []string{name + " would take too long to check; nest less deeply"}
	}
	var faults, echoes []string
	for _, cause := range causes(err) {
		if _, missing := cause.ErrorKind.(*kind.Required); missing && partial && len(cause.InstanceLocation) == 0 {
			continue
		}
		if texts := describe(cause, root, name, value); isEcho(cause, root) {
			echoes = append(echoes, texts...)
		} else {
			faults = append(faults, texts...)
		}
	}
	if faults == nil && !partial {
		faults = echoes
	}
	slices.Sort(faults)
	faults = slices.Compact(faults)
	return faults[:min(len(faults), maxFaults)]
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

// isEcho reports whether an error tends to follow from another: the value is not
// null either, or a field counts as undeclared because its schema failed.
func isEcho(cause *jsonschema.ValidationError, root *shape) bool {
	switch fault, path := cause.ErrorKind, cause.InstanceLocation; fault := fault.(type) {
	case *kind.Type:
		return slices.Equal(fault.Want, []string{"null"}) && root.at(path).kind != ""
	case *kind.FalseSchema:
		return strings.HasSuffix(cause.SchemaURL, "/unevaluatedProperties") && root.at(path[:len(path)-1]).fields[path[len(path)-1]] != nil
	}
	return false
}

func describe(cause *jsonschema.ValidationError, root *shape, name string, whole any) (faults []string) {
	steps := cause.InstanceLocation
	path, at := fmt.Sprintf("%.200s", strings.Join(append([]string{name}, steps...), ".")), root.at(steps)
	switch fault := cause.ErrorKind.(type) {
	case *kind.Required:
		for _, field := range fault.Missing {
			faults = append(faults, fmt.Sprintf("%s.%s is missing", path, field))
		}
		return faults
	case *kind.AdditionalProperties:
		slices.Sort(fault.Properties)
		for _, field := range fault.Properties[:min(len(fault.Properties), maxFaults)] {
			faults = append(faults, fmt.Sprintf("%s.%.100s is not a declared field; %s", path, field, yamlfile.Suggest(field, canon.Keys(at.fields))))
		}
		return faults
	case *kind.FalseSchema:
		return []string{path + " is not allowed here"}
	case *kind.Format:
		return []string{fmt.Sprintf("%s %.300v", path, fault.Err)}
	case *kind.Type:
		if text, is := inside(whole, cause.InstanceLocation).(string); is && at.kind == "money" {
			if _, err := money.From(text); err != nil {
				return []string{fmt.Sprintf("%s is not valid as money: %v", path, err)}
			}
		}
		if at.kind == "money" {
			return []string{path + ` must be money that is not negative, such as {"currency": "GBP", "value": "1800.50"}`}
		}
		return []string{fmt.Sprintf("%s must be of type %s, not %s", path, strings.Join(fault.Want, " or "), fault.Got)}
	case *kind.Pattern:
		return []string{fmt.Sprintf("%s must match the pattern %s", path, fault.Want)}
	}
	return []string{fmt.Sprintf("%s: %.300s", path, cause.ErrorKind.LocalizedString(english))}
}

// inside is the value at a place that the validator has named.
func inside(value any, path []string) any {
	for _, step := range path {
		if object, is := value.(canon.Object); is {
			value = object[step]
		} else if n, err := strconv.Atoi(step); err == nil && n < len(canon.List(value)) {
			value = canon.List(value)[n]
		}
	}
	return value
}

func (s *shape) at(path []string) *shape {
	switch {
	case s == nil:
		return anything
	case len(path) == 0:
		return s
	case s.fields[path[0]] != nil:
		return s.fields[path[0]].at(path[1:])
	}
	return s.elem.at(path[1:])
}
