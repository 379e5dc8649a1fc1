package openapi

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var versionName = regexp.MustCompile(`(?i)^_?((lock|row|resource|object)?_?version(_?id)?|revision(_?id)?|rev|generation|etag|digest|checksum|(\w+_)?sha(1|256)?|` +
	`(date_?|last_?)?(updated?|modified|changed|edited|pushed)_?(at|on|time|date)?)$`)

// isVersion reports whether a field of this name moves when its thing is changed.
func isVersion(name string) bool { return versionName.MatchString(name) }

// deletedFields are those that show whether a thing has changed since its deletion was proposed.
// They go by name, since any other may hold a secret, or move by itself.
func deletedFields(fields canon.Object) canon.Object {
	names := slices.DeleteFunc(canon.Keys(fields), func(name string) bool { return !isVersion(name) })
	return pick(fields, append(names, "body", "text", "description", "message", "size")...)
}

// relatedVersions has a fact for the id and each version of the objects in an answer, such as a branch's commit.
func relatedVersions(fields canon.Object) map[string]string {
	facts := map[string]string{}
	for name, field := range fields {
		inner := objectOf(objectOf(field)["properties"])
		for key, schema := range inner {
			// The version of an owner, or of anything else with an id, moves for other reasons.
			isOwn := isVersion(key) && inner["id"] == nil
			if isIdentifier(name) && (key == "id" || isOwn) && !isNested(objectOf(schema)) {
				facts[name+"_"+key] = fmt.Sprintf("result.body.?%s.orValue(null) == null ? optional.none() : result.body.%[1]s.?%s", name, key)
			}
		}
	}
	return facts
}

// hasVersion reports whether an answer has a field that any change to its thing would move.
func hasVersion(shown canon.Object) bool {
	return slices.ContainsFunc(canon.Keys(objectOf(shown["properties"])), isVersion)
}
