package schema

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var (
	notLetters = regexp.MustCompile(`[^a-z]+`)
	// keyName matches the names that are used only for idempotency keys, in lower case and without punctuation.
	keyName = regexp.MustCompile(`^(x|body|query|header)?(idempoten(cy|ce|t)(key|token|id)|paypalrequestid|repeatabilityrequestid)$`)
	// ambiguousKeyName matches names that other kinds of id have too. The description must then match keyDescription.
	ambiguousKeyName = regexp.MustCompile(`(request|client|dedupe?|deduplication)(id|key|token)$|idempoten(cy|ce)(key|token|id)$`)
	keyDescription   = regexp.MustCompile(`(?i)idempoten(cy|ce)|idempotent (key|token|request)|if you must retry|de-?duplicat`)
)

// IsIdempotencyKey reports whether a parameter is the target's idempotency key. A required parameter may identify the
// subject of the call, such as the id of a request to approve, so it counts only if its name is unambiguous.
func IsIdempotencyKey(name, description string, required bool) bool {
	plain := notLetters.ReplaceAllString(strings.ToLower(name), "")
	if keyName.MatchString(plain) {
		return true
	}
	return !required && !strings.HasSuffix(plain, "clientid") && ambiguousKeyName.MatchString(plain) &&
		keyDescription.MatchString(description)
}

// AcceptsUUID reports whether a schema accepts an intent's key, which is a UUID.
func AcceptsUUID(schema canon.Object) bool {
	v, err := newValidator(schema)
	return err == nil && v.root.Validate("6f1c2a9e-4b7d-4e0a-9c35-d8b2f07a1e64") == nil
}

// idempotencyKey locates the argument that the target uses as its idempotency key. The zero value means there is none.
type idempotencyKey struct {
	// path is the argument's name, or the names of an argument and one of its fields.
	path []string
	// supplied is true if the intent's key is used as its value, so agents are not asked for one.
	supplied bool
}

// findKey looks for an idempotency key among the arguments, and then among their fields. A field with no siblings does
// not count, because that call looks something up by its key.
func findKey(root canon.Object, allowed func(path []string) bool) idempotencyKey {
	if allowed == nil {
		return idempotencyKey{}
	}
	parents := [][]string{nil}
	for _, name := range canon.Keys(propertiesOf(root)) {
		parents = append(parents, []string{name})
	}
	for _, parent := range parents {
		object := schemaAt(root, parent)
		fields := propertiesOf(object)
		for _, name := range canon.Keys(fields) {
			field, _ := fields[name].(canon.Object)
			description, _ := field["description"].(string)
			path, required := append(slices.Clip(parent), name), slices.Contains(canon.List(object["required"]), any(name))
			if len(fields) > 1 && IsIdempotencyKey(name, description, required) && allowed(path) {
				return idempotencyKey{path, field != nil && field["default"] == nil && AcceptsUUID(field)}
			}
		}
	}
	return idempotencyKey{}
}

func propertiesOf(schema canon.Object) canon.Object {
	properties, _ := schema["properties"].(canon.Object)
	return properties
}

func schemaAt(schema canon.Object, path []string) canon.Object {
	for _, name := range path {
		schema, _ = propertiesOf(schema)[name].(canon.Object)
	}
	return schema
}

func (k idempotencyKey) split() (parent []string, name string) {
	return k.path[:len(k.path)-1], k.path[len(k.path)-1]
}

func (k idempotencyKey) makeOptional(root canon.Object) {
	if !k.supplied {
		return
	}
	parent, name := k.split()
	object := schemaAt(root, parent)
	if required, isList := object["required"].([]any); isList {
		object["required"] = slices.DeleteFunc(required, func(other any) bool { return other == name })
	}
}

// hide returns a copy of the schema without the key, for agents. A model that is asked for a key would invent a new one
// when it retries.
func (k idempotencyKey) hide(root canon.Object) canon.Object {
	if !k.supplied {
		return root
	}
	parent, name := k.split()
	offered := canon.Value(root).(canon.Object)
	delete(propertiesOf(schemaAt(offered, parent)), name)
	return offered
}

// edit returns a copy of the arguments in which change has been applied to the object that contains the key, if that
// object is present.
func (k idempotencyKey) edit(args canon.Object, change func(parent canon.Object, name string)) canon.Object {
	if k.path == nil || args == nil {
		return args
	}
	edited := maps.Clone(args)
	if len(k.path) == 1 {
		change(edited, k.path[0])
	} else if inner, is := args[k.path[0]].(canon.Object); is {
		edited[k.path[0]] = idempotencyKey{path: k.path[1:]}.edit(inner, change)
	}
	return edited
}

// HasKey reports whether a schema has an argument that is the target's idempotency key.
func HasKey(schema canon.Object) bool {
	return findKey(schema, func([]string) bool { return true }).path != nil
}

// SuppliesKey reports whether the intent's key fills in an argument that is hidden from agents.
func (s *Schema) SuppliesKey() bool { return s.key.supplied }

// WithoutKey returns the arguments without the idempotency key, so that a retry with a new key compares equal.
func (s *Schema) WithoutKey(args canon.Object) canon.Object {
	return s.key.edit(args, func(parent canon.Object, name string) { delete(parent, name) })
}

// WithKey returns the arguments with an intent's key as their idempotency key, unless they already have one.
func (s *Schema) WithKey(args canon.Object, key string) canon.Object {
	if !s.key.supplied || key == "" {
		return args
	}
	return s.key.edit(args, func(parent canon.Object, name string) {
		if parent[name] == nil {
			parent[name] = key
		}
	})
}
