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
	// keyName matches the names that only an idempotency key has, in lower case and without punctuation.
	keyName = regexp.MustCompile(`^(x|body|query|header)?(idempoten(cy|ce|t)(key|token|id)|paypalrequestid|repeatabilityrequestid)$`)
	// requestName matches those that it shares with ids of other kinds, so that its description must match keyProse too.
	requestName = regexp.MustCompile(`(request|client|dedupe?|deduplication)(id|key|token)$|idempoten(cy|ce)(key|token|id)$`)
	keyProse    = regexp.MustCompile(`(?i)idempoten(cy|ce)|idempotent (key|token|request)|if you must retry|de-?duplicat`)
)

// IsIdempotencyKey reports whether a parameter is the target's idempotency key. One that the call needs
// may say what the call is about, as a request to approve does, so then only its name counts.
func IsIdempotencyKey(name, description string, needed bool) bool {
	plain := notLetters.ReplaceAllString(strings.ToLower(name), "")
	if keyName.MatchString(plain) {
		return true
	}
	return !needed && !strings.HasSuffix(plain, "clientid") && requestName.MatchString(plain) && keyProse.MatchString(description)
}

// TakesUUID reports whether the key of an intent, which is a UUID, fits a schema.
func TakesUUID(schema canon.Object) bool {
	v, err := newValidator(schema)
	return err == nil && v.root.Validate("6f1c2a9e-4b7d-4e0a-9c35-d8b2f07a1e64") == nil
}

// idempotencyKey is the argument that a target takes as its idempotency key. The zero value is none.
type idempotencyKey struct {
	// path is its name, after that of the argument that holds it, if any.
	path []string
	// supplied says that the intent's key fits it, so agents are not asked for one.
	supplied bool
}

// findKey looks among the arguments, and then among their fields. A field that stands alone is a lookup by key.
func findKey(root canon.Object, allowed func(path []string) bool) idempotencyKey {
	if allowed == nil {
		return idempotencyKey{}
	}
	holders := [][]string{nil}
	for _, name := range canon.Keys(propertiesOf(root)) {
		holders = append(holders, []string{name})
	}
	for _, holder := range holders {
		object := schemaAt(root, holder)
		fields := propertiesOf(object)
		for _, name := range canon.Keys(fields) {
			field, _ := fields[name].(canon.Object)
			description, _ := field["description"].(string)
			path, needed := append(slices.Clip(holder), name), slices.Contains(canon.List(object["required"]), any(name))
			if len(fields) > 1 && IsIdempotencyKey(name, description, needed) && allowed(path) {
				return idempotencyKey{path, field != nil && field["default"] == nil && TakesUUID(field)}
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

func (k idempotencyKey) split() (holder []string, name string) {
	return k.path[:len(k.path)-1], k.path[len(k.path)-1]
}

func (k idempotencyKey) makeOptional(root canon.Object) {
	if !k.supplied {
		return
	}
	holder, name := k.split()
	object := schemaAt(root, holder)
	if required, isList := object["required"].([]any); isList {
		object["required"] = slices.DeleteFunc(required, func(other any) bool { return other == name })
	}
}

// hide is the schema that agents are given. A model that is asked for a key makes up a new one when it retries.
func (k idempotencyKey) hide(root canon.Object) canon.Object {
	if !k.supplied {
		return root
	}
	holder, name := k.split()
	offered := canon.Value(root).(canon.Object)
	delete(propertiesOf(schemaAt(offered, holder)), name)
	return offered
}

// edit is a copy of the arguments with a change to the object that holds the key, if they have that object.
func (k idempotencyKey) edit(args canon.Object, change func(holder canon.Object, name string)) canon.Object {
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

// SuppliesKey reports whether an intent's key stands in for an argument that agents are not offered.
func (s *Schema) SuppliesKey() bool { return s.key.supplied }

// WithoutKey is the arguments that say what is to be done: a retry under another idempotency key has the same.
func (s *Schema) WithoutKey(args canon.Object) canon.Object {
	return s.key.edit(args, func(holder canon.Object, name string) { delete(holder, name) })
}

// WithKey gives the arguments an intent's key as their idempotency key, unless they have one.
func (s *Schema) WithKey(args canon.Object, key string) canon.Object {
	if !s.key.supplied || key == "" {
		return args
	}
	return s.key.edit(args, func(holder canon.Object, name string) {
		if holder[name] == nil {
			holder[name] = key
		}
	})
}
