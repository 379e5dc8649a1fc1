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

// Adapt converts a third party's JSON Schema, in any draft, to one that [Compile] accepts. It also describes what it
// had to drop. The result only ever accepts more than the original, which is safe because the target still validates
// the arguments.
//
// If the schema does not compile with its defaults, Adapt tries again without them.
func Adapt(foreign any) (schema canon.Object, changes []string, err error) {
	if foreign == nil || isEmptyList(foreign) {
		foreign = canon.Object{"properties": canon.Object{}}
	}
	for _, defaults := range []bool{true, false} {
		a := adapter{defaults: defaults}
		schema, _ = canon.Value(foreign).(canon.Object)
		if schema == nil || schema["type"] != nil && !hasType(schema, "object") {
			return nil, nil, errors.New("its arguments are not an object")
		}
		walk(schema, restoreEmptyMaps)
		a.flattenRoot(schema)
		a.adapt(schema)
		var diagnostics yamlfile.Diagnostics
		Compile(yamlfile.FromValue("", schema, &diagnostics))
		if !diagnostics.HasErrors() {
			return schema, canon.Distinct(a.changes), nil
		}
		err = fmt.Errorf("its schema cannot be used: %s %s", diagnostics[0].Field, diagnostics[0].Message)
	}
	return nil, nil, err
}

func isEmptyList(v any) bool {
	items, isList := v.([]any)
	return isList && len(items) == 0
}

// restoreEmptyMaps replaces [] with {} wherever a map is expected. PHP encodes both as [].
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
	defaults bool // whether to keep the defaults
	changes  []string
	anchors  []string
}

func (a *adapter) drop(schema canon.Object, keyword string) {
	if _, has := schema[keyword]; has {
		delete(schema, keyword)
		a.changes = append(a.changes, fmt.Sprintf("dropped %.40s", keyword))
	}
}

// flattenRoot merges the fields of the root's branches and references into the root itself, because some model
// providers accept only a plain object schema.
func (a *adapter) flattenRoot(root canon.Object) {
	properties, declared := root["properties"].(canon.Object)
	dropped, branches := []string{"$ref", "anyOf", "oneOf", "not", "enum"}, choices(root)
	if all := subschemas(root, "allOf"); all == nil || !declared || !onlyConstrains(properties, all...) {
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
		return branch["properties"] == nil && (branch["required"] == nil || !onlyConstrains(properties, branch))
	}
	if root["additionalProperties"] == nil && (!declared || slices.ContainsFunc(branches, mayTakeMore)) {
		root["additionalProperties"] = true
	}
}

var constraintKeywords = slices.Concat(inPlace, annotations,
	[]string{"type", "required", "dependentRequired", "minProperties", "maxProperties"})

// onlyConstrains reports whether the branches only say which of these properties go together, and add no others.
func onlyConstrains(properties canon.Object, branches ...canon.Object) bool {
	for _, branch := range branches {
		for keyword := range branch {
			if !slices.Contains(constraintKeywords, keyword) || !onlyConstrains(properties, subschemas(branch, keyword)...) {
				return false
			}
		}
		isUndeclared := func(name any) bool { return properties[canon.Text(name)] == nil }
		if slices.ContainsFunc(canon.List(branch["required"]), isUndeclared) {
			return false
		}
	}
	return true
}

func (a *adapter) adapt(schema canon.Object) {
	a.modernize(schema)
	for keyword, value := range maps.Clone(schema) {
		if keyword == "$schema" && value != dialect || keyword == "default" && value == nil {
			delete(schema, keyword) // Neither has an effect, so this is not reported as a change.
		} else if !a.isSupported(keyword, value) {
			a.drop(schema, keyword)
		}
	}
	properties, declared := schema["properties"].(canon.Object)
	for _, name := range canon.List(schema["required"]) {
		if name, is := name.(string); is && declared && properties[name] == nil {
			properties[name] = canon.Object{}
		}
	}
	if hasType(schema, "array") && schema["items"] == nil {
		schema["items"] = canon.Object{} // Some model providers reject an array without items.
	}
	if name, is := schema["$anchor"].(string); is {
		a.anchors = append(a.anchors, name)
	}
	for _, keyword := range canon.Keys(schema) { // Sorted, so that the same one of two equal anchors is always kept.
		for _, inner := range subschemas(schema, keyword) {
			if free, is := inner["properties"].(canon.Object); is && len(free) == 0 && inner["additionalProperties"] == nil {
				inner["additionalProperties"] = true // An empty properties means any object.
			}
			a.adapt(inner)
		}
	}
}

// modernize rewrites keywords from older drafts and OpenAPI in the form of draft 2020-12.
func (a *adapter) modernize(schema canon.Object) {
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

// isSupported reports whether a keyword with this value can be kept.
func (a *adapter) isSupported(keyword string, value any) bool {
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
		isUnknown := func(name any) bool { return name == nil || !slices.Contains(jsonTypes, canon.Text(name)) }
		return !slices.ContainsFunc(canon.List(value), isUnknown)
	case "required", "exclusiveMinimum", "exclusiveMaximum":
		return !isBool && value != nil
	}
	return value != nil && (slices.Contains(keywords, keyword) || isExtension(keyword)) || keyword == "const"
}

// Compiles reports whether a schema is valid JSON Schema with no external references, so that a client can validate
// against it.
func Compiles(schema canon.Object) bool {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default loader reads files.
	if compiler.AddResource(location, schema) != nil {
		return false
	}
	_, err := compiler.Compile(location)
	return err == nil
}

// AllowNull changes a schema so that it also accepts null, as OpenAPI's nullable does.
func AllowNull(schema canon.Object) {
	moved := canon.Object{}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "const"} {
		if schema[keyword] != nil {
			moved[keyword] = schema[keyword]
			delete(schema, keyword)
		}
	}
	if len(moved) > 0 {
		schema["anyOf"] = []any{moved, canon.Object{"type": "null"}}
	}
	if schema["type"] == nil && schema["properties"] != nil {
		schema["type"] = "object"
	}
	addToList(schema, "type", "null")
	addToList(schema, "enum", nil)
}

// allowNullInEnum adds null to the enum of a schema whose type includes null.
func allowNullInEnum(schema canon.Object) {
	if hasType(schema, "null") {
		addToList(schema, "enum", nil)
	}
}

// addToList adds a value to a keyword, if the schema has that keyword.
func addToList(schema canon.Object, keyword string, value any) {
	if list := canon.List(schema[keyword]); list != nil && !slices.Contains(list, value) {
		schema[keyword] = append(slices.Clip(list), value)
	}
}
