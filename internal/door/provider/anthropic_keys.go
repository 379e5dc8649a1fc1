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

// safeKey matches the argument names that Anthropic accepts. Any other name makes it reject the whole request.
var safeKey = regexp.MustCompile(`^[\w.-]{1,64}$`)

// safeKeys maps each argument name that Anthropic would reject to a replacement.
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

// withSafeKeys renames those arguments in a portable schema.
func withSafeKeys(schema canon.Object) canon.Object {
	properties, _ := schema["properties"].(canon.Object)
	required := canon.List(schema["required"])
	for original, safe := range safeKeys(schema) {
		properties[safe] = properties[original]
		delete(properties, original)
		if at := slices.Index(required, any(original)); at >= 0 {
			required[at] = safe
		}
	}
	return schema
}

// withOriginalKeys reverses [withSafeKeys] in a call's arguments. It does not change arguments that cannot be parsed,
// or that have both names.
func withOriginalKeys(input, arguments json.RawMessage) json.RawMessage {
	var all map[string]json.RawMessage
	if err := jsonv2.Unmarshal(arguments, &all); err != nil || len(input) == 0 {
		return arguments
	}
	renamed := safeKeys(portable(input))
	if len(renamed) == 0 {
		return arguments
	}
	for original, safe := range renamed {
		if all[safe] != nil && all[original] == nil {
			all[original] = all[safe]
			delete(all, safe)
		}
	}
	return canon.Encode(all)
}
