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

// maxProblems limits the messages from one validation.
const maxProblems = 20

var english = message.NewPrinter(language.English)

// Validate returns a message for each problem with arguments from [Schema.Convert], or nil if they are valid. If
// partial is true, required arguments may be missing.
func (s *Schema) Validate(args canon.Object, partial bool) []string {
	if args == nil {
		return []string{"args must be a JSON object"}
	}
	v := s.validators.Get().(*validator)
	defer s.validators.Put(v)
	return v.validate(v.root, s.shape, "args", args, partial)
}

// Fields returns the names of the declared arguments.
func (s *Schema) Fields() []string { return canon.Keys(s.shape.at(nil).fields) }

// Required returns the arguments that the caller must give: those that are required and have no default.
func (s *Schema) Required() []string {
	root := s.shape.at(nil)
	return slices.DeleteFunc(s.Fields(), func(name string) bool {
		return !slices.Contains(root.required, any(name)) || root.defaults[name] != nil
	})
}

func (v *validator) validate(schema *jsonschema.Schema, root *shape, name string, value any, partial bool) []string {
	if exceeded := checkLimits(value, 0, new(int)); exceeded != "" {
		return []string{name + exceeded}
	}
	v.steps = 0
	err := schema.Validate(value)
	if v.steps > maxSteps {
		return []string{name + " would take too long to check; nest less deeply"}
	}
	var problems, followOns []string
	for _, cause := range causes(err) {
		if _, missing := cause.ErrorKind.(*kind.Required); missing && partial && len(cause.InstanceLocation) == 0 {
			continue
		}
		if texts := describe(cause, root, name, value); isFollowOn(cause, root) {
			followOns = append(followOns, texts...)
		} else {
			problems = append(problems, texts...)
		}
	}
	if problems == nil && !partial {
		problems = followOns
	}
	problems = canon.Distinct(problems)
	return problems[:min(len(problems), maxProblems)]
}

// causes returns the innermost errors, which are the ones that name a field.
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

// isFollowOn reports whether an error is probably caused by another one. A nullable value that fails its type also
// fails the null branch, and a field that fails its schema also counts as unevaluated.
func isFollowOn(cause *jsonschema.ValidationError, root *shape) bool {
	path := cause.InstanceLocation
	switch failure := cause.ErrorKind.(type) {
	case *kind.Type:
		return slices.Equal(failure.Want, []string{"null"}) && root.at(path).kind != ""
	case *kind.FalseSchema:
		return strings.HasSuffix(cause.SchemaURL, "/unevaluatedProperties") &&
			root.at(path[:len(path)-1]).fields[path[len(path)-1]] != nil
	}
	return false
}

// describe turns one error from the validator into messages for an agent.
func describe(cause *jsonschema.ValidationError, root *shape, name string, whole any) (problems []string) {
	steps := cause.InstanceLocation
	path, at := fmt.Sprintf("%.200s", strings.Join(append([]string{name}, steps...), ".")), root.at(steps)
	switch failure := cause.ErrorKind.(type) {
	case *kind.Required:
		for _, field := range failure.Missing {
			problems = append(problems, fmt.Sprintf("%s.%s is missing", path, field))
		}
		return problems
	case *kind.AdditionalProperties:
		slices.Sort(failure.Properties)
		for _, field := range failure.Properties[:min(len(failure.Properties), maxProblems)] {
			hint := yamlfile.Suggest(field, canon.Keys(at.fields))
			problems = append(problems, fmt.Sprintf("%s.%.100s is not a declared field; %s", path, field, hint))
		}
		return problems
	case *kind.FalseSchema:
		return []string{path + " is not allowed here"}
	case *kind.Format:
		return []string{fmt.Sprintf("%s %.300v", path, failure.Err)}
	case *kind.Type:
		if at.kind != "money" {
			return []string{fmt.Sprintf("%s must be of type %s, not %s", path, strings.Join(failure.Want, " or "), failure.Got)}
		}
		if text, is := valueAt(whole, steps).(string); is {
			if _, err := money.From(text); err != nil {
				return []string{fmt.Sprintf("%s is not valid as money: %v", path, err)}
			}
		}
		return []string{path + ` must be money that is not negative, such as {"currency": "GBP", "value": "1800.50"}`}
	case *kind.Pattern:
		return []string{fmt.Sprintf("%s must match the pattern %s", path, failure.Want)}
	}
	return []string{fmt.Sprintf("%s: %.300s", path, cause.ErrorKind.LocalizedString(english))}
}

// valueAt returns the part of value at a path from the validator.
func valueAt(value any, path []string) any {
	for _, step := range path {
		if object, is := value.(canon.Object); is {
			value = object[step]
		} else if n, err := strconv.Atoi(step); err == nil && n < len(canon.List(value)) {
			value = canon.List(value)[n]
		}
	}
	return value
}

// at returns the shape at a path. It is never nil.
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
