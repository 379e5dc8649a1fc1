package openapi

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// findSubtypes lists, for each named schema, those that include it through allOf.
func (d *description) findSubtypes() map[string][]string {
	home, named := jsontext.Pointer("/components/schemas"), objectOf(objectOf(d.root["components"])["schemas"])
	if d.swagger {
		home, named = "/definitions", objectOf(d.root["definitions"])
	}
	subtypes := map[string][]string{}
	for _, name := range canon.Keys(named) {
		for _, part := range canon.List(objectOf(named[name])["allOf"]) {
			if base, refers := objectOf(part)["$ref"].(string); refers {
				subtypes[base] = append(subtypes[base], "#"+string(home.AppendToken(name)))
			}
		}
	}
	return subtypes
}

// descendants returns the direct and indirect subtypes of a schema.
func (d *description) descendants(ref string) []string {
	all, seen := []string{ref}, map[string]bool{ref: true}
	for i := 0; i < len(all); i++ {
		for _, subtype := range d.subtypes[all[i]] {
			if !seen[subtype] {
				seen[subtype] = true
				all = append(all, subtype)
			}
		}
	}
	d.steps += len(all)
	return all[1:]
}

// addSubtypes adds the fields of every subtype, as optional fields, to the copy of a schema that has a discriminator.
// The API is left to check which fields go with which subtype.
func (c *copier) addSubtypes(copied canon.Object, ref string, levels int) error {
	target, _ := c.resolveRef(ref) // The caller has already resolved it.
	base := objectOf(target)
	if base["discriminator"] == nil || base["oneOf"] != nil || base["anyOf"] != nil {
		return nil
	}
	subtypes := c.descendants(ref)
	if slices.ContainsFunc(c.refStack[c.valueStart:], func(outer string) bool { return slices.Contains(subtypes, outer) }) {
		return nil // The value is already known to be one subtype.
	}
	choices := map[string][]any{}
	for _, subtype := range subtypes {
		extension, err := c.referred(subtype, levels)
		if err != nil {
			return err
		}
		for name, field := range fieldsOf(extension) {
			choices[name] = append(choices[name], field)
		}
	}
	fields := merge(canon.Object{}, fieldsOf(copied))
	for name, schemas := range choices {
		switch distinct := canon.Set(schemas); {
		case fields[name] != nil:
		case len(distinct) == 1:
			fields[name] = distinct[0]
		default:
			fields[name] = canon.Object{"anyOf": distinct}
		}
	}
	if len(fields) > 0 {
		copied["properties"] = fields
	}
	return nil
}
