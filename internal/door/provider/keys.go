package provider

import (
	"encoding/json"
	"regexp"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// safeKey matches the names that Anthropic takes for an argument. For any other it refuses the whole request.
var safeKey = regexp.MustCompile(`^[\w.-]{1,64}$`)

// safeKeys has a name for each argument whose own is not safe.
func safeKeys(schema canon.Object) map[string]string {
	properties, _ := schema["properties"].(canon.Object)
	unsafe := map[string]string{}
	for name := range properties {
		if !safeKey.MatchString(name) {
			unsafe[name] = name
		}
	}
	return toolname.Assign(unsafe, append(canon.Keys(properties), toolbox.ContextArgument)...)
}

// withSafeKeys renames the arguments of a portable schema.
func withSafeKeys(schema canon.Object) canon.Object {
	properties, _ := schema["properties"].(canon.Object)
	required := canon.List(schema["required"])
	for own, safe := range safeKeys(schema) {
		properties[safe] = properties[own]
		delete(properties, own)
		if at := slices.Index(required, any(own)); at >= 0 {
			required[at] = safe
		}
	}
	return schema
}

// withOwnKeys undoes [withSafeKeys]. Arguments that cannot be read, or that have both names, go on as they are.
func withOwnKeys(input, arguments json.RawMessage) json.RawMessage {
	var all map[string]json.RawMessage
	if len(input) == 0 || jsonv2.Unmarshal(arguments, &all) != nil {
		return arguments
	}
	renamed := safeKeys(portable(input))
	if len(renamed) == 0 {
		return arguments
	}
	for own, safe := range renamed {
		if all[safe] != nil && all[own] == nil {
			all[own] = all[safe]
			delete(all, safe)
		}
	}
	return canon.Encode(all)
}
