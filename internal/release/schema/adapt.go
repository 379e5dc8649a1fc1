package schema

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Adapt makes an input of a schema that somebody else wrote, in any draft, and
// says what it had to change. It only ever lets more through, since whoever
// wrote the schema still checks the arguments.
func Adapt(foreign any) (schema canon.Object, changes []string, err error) {
	if foreign == nil || isEmptyList(foreign) {
		foreign = canon.Object{"properties": canon.Object{}}
	}
	for _, defaults := range []bool{true, false} {
		a := adapter{defaults: defaults}
		schema, _ = canon.Value(foreign).(canon.Object)
		if schema == nil || schema["type"] != nil && !slices.Contains(canon.List(schema["type"]), "object") {
			return nil, nil, errors.New("its arguments are not an object")
		}
		walk(schema, restoreEmptyMaps)
		a.flatten(schema)
		a.adapt(schema)
		var faults yamlfile.Diagnostics
		Compile(yamlfile.FromValue("", schema, &faults))
		if !faults.HasErrors() {
			return schema, canon.Distinct(a.changes), nil
		}
		err = fmt.Errorf("its schema cannot be used: %s %s", faults[0].Field, faults[0].Message)
	}
	return nil, nil, err
}

func isEmptyList(v any) bool {
	items, isList := v.([]any)
	return isList && len(items) == 0
}

// restoreEmptyMaps reads [] as {} wherever a map belongs. PHP encodes both as [].
func restoreEmptyMaps(schema canon.Object) {
	for _, keyword := range slices.Concat(oneSchema, namedSchema) {
		if isEmptyList(schema[keyword]) {
			schema[keyword] = canon.Object{}
		}
	}
	for _, keyword := range namedSchema {
		named, _ := schema[keyword].(canon.Object)
		for name, inner := range named {
			if isEmptyList(inner) {
				named[name] = canon.Object{}
			}
		}
	}
}

type adapter struct {
	defaults bool // they are kept
	changes  []string
	anchors  []string
}

func (a *adapter) drop(schema canon.Object, keyword string) {
	if _, has := schema[keyword]; has {
		delete(schema, keyword)
		a.changes = append(a.changes, fmt.Sprintf("dropped %.40s", keyword))
	}
}

// flatten leaves a root that declares its fields itself, and is no choice, since some providers take no other.
func (a *adapter) flatten(root canon.Object) {
	properties, declared := root["properties"].(canon.Object)
	dropped, branches := []string{"$ref", "anyOf", "oneOf", "not", "enum"}, choices(root)
	if all := under(root, "allOf"); all == nil || !declared || !narrow(properties, all...) {
		dropped, branches = append(dropped, "allOf"), append(all, branches...)
	}
	if ref, _ := root["$ref"].(string); strings.HasPrefix(ref, "#/$defs/") || strings.HasPrefix(ref, "#/definitions/") {
		branches = append(newDocument(root).conjuncts(canon.Object{"$ref": ref}), branches...)
	}
	if properties == nil {
		properties = canon.Object{}
	}
	for _, branch := range branches {
		more, has := branch["properties"].(canon.Object)
		declared = declared || has
		for name, property := range more {
			if other, twice := properties[name]; twice && canon.Text(other) != canon.Text(property) {
				property = canon.Object{"anyOf": []any{other, property}}
			}
			properties[name] = canon.Value(property)
		}
	}
	for _, keyword := range dropped {
		a.drop(root, keyword)
	}
	root["type"], root["properties"] = "object", properties
	mayTakeMore := func(branch canon.Object) bool {
		return branch["properties"] == nil && (branch["required"] == nil || !narrow(properties, branch))
	}
	if root["additionalProperties"] == nil && (!declared || slices.ContainsFunc(branches, mayTakeMore)) {
		root["additionalProperties"] = true
	}
}

var conditions = slices.Concat(inPlace, notes, []string{"type", "required", "dependentRequired", "minProperties", "maxProperties"})

// narrow reports whether some branches only say which of these fields go together.
func narrow(properties canon.Object, branches ...canon.Object) bool {
	for _, branch := range branches {
		for keyword := range branch {
			if !slices.Contains(conditions, keyword) || !narrow(properties, under(branch, keyword)...) {
				return false
			}
		}
		if slices.ContainsFunc(canon.List(branch["required"]), func(name any) bool { return properties[canon.Text(name)] == nil }) {
			return false
		}
	}
	return true
}

func (a *adapter) adapt(schema canon.Object) {
	a.modernise(schema)
	for keyword, value := range maps.Clone(schema) {
		if keyword == "$schema" && value != dialect || keyword == "default" && value == nil { // neither says anything here
			delete(schema, keyword)
		} else if !a.takes(keyword, value) {
			a.drop(schema, keyword)
		}
	}
	properties, declared := schema["properties"].(canon.Object)
	for _, name := range canon.List(schema["required"]) {
		if name, is := name.(string); is && declared && properties[name] == nil {
			properties[name] = canon.Object{}
		}
	}
	if slices.Contains(canon.List(schema["type"]), "array") && schema["items"] == nil {
		schema["items"] = canon.Object{} // some providers refuse a list without it
	}
	if name, is := schema["$anchor"].(string); is {
		a.anchors = append(a.anchors, name)
	}
	for _, keyword := range canon.Keys(schema) { // of two equal anchors, the same one always stays
		for _, inner := range under(schema, keyword) {
			if free, is := inner["properties"].(canon.Object); is && len(free) == 0 && inner["additionalProperties"] == nil {
				inner["additionalProperties"] = true // it stands for any object
			}
			a.adapt(inner)
		}
	}
}

// modernise respells what older drafts and OpenAPI say in other words.
func (a *adapter) modernise(schema canon.Object) {
	if schema["nullable"] == true || schema["x-nullable"] == true {
		AllowNull(schema)
	}
	delete(schema, "nullable")
	delete(schema, "x-nullable")
	if items, isTuple := schema["items"].([]any); isTuple {
		schema["prefixItems"] = items
		delete(schema, "items")
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if schema[exclusive] == true && schema[bound] != nil {
			schema[exclusive] = schema[bound]
		}
	}
}

// takes reports whether a keyword can stay as it is.
func (a *adapter) takes(keyword string, value any) bool {
	text, _ := value.(string)
	_, isBool := value.(bool)
	switch keyword {
	case "default":
		return a.defaults
	case "$anchor":
		return anchorName.MatchString(text) && !slices.Contains(a.anchors, text)
	case "format":
		return text != "money" && slices.Contains(formats, text)
	case "pattern":
		_, err := regexp.Compile(text)
		return err == nil
	case "type":
		return !slices.ContainsFunc(canon.List(value), func(name any) bool { return !slices.Contains(jsonTypes, canon.Text(name)) || name == nil })
	case "required", "exclusiveMinimum", "exclusiveMaximum":
		return !isBool && value != nil
	}
	return value != nil && (slices.Contains(keywords, keyword) || isExtension(keyword)) || keyword == "const"
}

// Usable reports whether a schema is one that a client can check a value against.
func Usable(schema canon.Object) bool {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
	if compiler.AddResource(location, schema) != nil {
		return false
	}
	_, err := compiler.Compile(location)
	return err == nil
}
