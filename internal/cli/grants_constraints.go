package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/money"
)

const constraintHelp = `--arg, --arg-match, --arg-min and --arg-max restrict an argument. The name can be a dotted path. A
restriction applies to all actions of the grant, unless you prefix it with an action and a colon, as
in payment.release:beneficiary=acme. Repeat --arg or --arg-match to allow several values.`

// constraintFlags adds --arg and the related flags. The returned function builds one constraint for each argument that
// they name.
func constraintFlags(c *cobra.Command) func(known []api.Action) ([]api.Constraint, error) {
	given := map[string]*[]string{}
	for flag, help := range map[string]string{
		"arg":       "an allowed value of an argument, as `name=value`",
		"arg-match": "an allowed pattern with * for an argument, as `name=pattern`",
		"arg-min":   "the minimum of an argument, as `name=number`",
		"arg-max":   "the maximum of an argument, as `name=number`",
	} {
		given[flag] = c.Flags().StringArray(flag, nil, help+"; repeatable")
	}
	return func(known []api.Action) ([]api.Constraint, error) {
		all := map[string]api.Constraint{}
		for _, flag := range canon.Keys(given) {
			for _, pair := range *given[flag] {
				name, value, _ := strings.Cut(pair, "=")
				limit := all[name]
				limit.Arg = name
				if strings.Contains(name, ":") {
					action, arg, _ := strings.Cut(name, ":")
					limit.Actions, limit.Arg = []string{action}, arg
				}
				switch bound := map[string]*api.Decimal{"arg-min": &limit.Min, "arg-max": &limit.Max}[flag]; {
				case limit.Arg == "" || value == "":
					return nil, usageErrorf("--%s %q is not name=value", flag, pair)
				case flag == "arg":
					limit.OneOf = append(limit.OneOf, jsonCandidates(value, argumentTypes(limit, known))...)
				case flag == "arg-match":
					limit.Match = append(limit.Match, value)
				case *bound != "":
					return nil, usageErrorf("--%s is given twice for %s", flag, name)
				case !isNumber(value):
					return nil, usageErrorf("--%s %s takes a plain number, not %q; --max-amount limits money", flag,
						name, value)
				default:
					*bound = api.Decimal(value)
				}
				all[name] = limit
			}
		}
		return each(canon.Keys(all), func(name string) api.Constraint { return all[name] }), nil
	}
}

func isNumber(text string) bool {
	value, _ := canon.Parse([]byte(text))
	_, ok := value.(canon.Number)
	return ok
}

// jsonCandidates returns the JSON values that a command-line value may mean, such as 7 and "7". Allowing both is safe,
// because an argument has only one type. But a parent grant's constraint may rule one of them out, so the argument's
// types are used to choose if they are known.
func jsonCandidates(text string, types []string) []json.RawMessage {
	asText, other := canon.Bytes(text), json.RawMessage(nil)
	if value, err := canon.Parse([]byte(text)); err == nil {
		other = canon.Bytes(value)
	} else if amount, err := money.From(text); err == nil {
		other = canon.Bytes(amount.Object())
	}
	switch {
	case other == nil, slices.Equal(types, []string{"string"}):
		return []json.RawMessage{asText}
	case types != nil && !slices.Contains(types, "string") && !slices.Contains(types, ""):
		return []json.RawMessage{other}
	}
	return []json.RawMessage{asText, other}
}

// argumentTypes returns the JSON Schema types that the actions declare for a constraint's argument. An argument without
// a single named type gives "".
func argumentTypes(c api.Constraint, actions []api.Action) (types []string) {
	member := func(schema any, key string) any { object, _ := schema.(canon.Object); return object[key] }
	for _, action := range actions {
		schema := canon.Value(action.Input)
		for key := range strings.SplitSeq(c.Arg, ".") {
			for schema = member(member(schema, "properties"), key); member(schema, "items") != nil; {
				schema = member(schema, "items")
			}
		}
		if kind, _ := member(schema, "type").(string); schema != nil && (c.Actions == nil || glob.Any(c.Actions, action.Name)) {
			types = append(types, kind)
		}
	}
	return slices.Compact(types)
}
