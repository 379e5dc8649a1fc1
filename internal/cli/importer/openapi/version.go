package openapi

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var versionName = regexp.MustCompile(`(?i)^_?((lock|row|resource|object)?_?version(_?id)?|revision(_?id)?|rev|generation|` +
	`etag|digest|checksum|(\w+_)?sha(1|256)?|` +
	`(date_?|last_?)?(updated?|modified|changed|edited|pushed)_?(at|on|time|date)?)$`)

// isVersion reports whether a field of this name changes whenever its resource does.
func isVersion(name string) bool { return versionName.MatchString(name) }

// fieldsForDeletion returns the fields that show whether a resource has changed since its deletion was proposed. They
// are chosen by name, because any other field may contain a secret or change by itself.
func fieldsForDeletion(fields canon.Object) canon.Object {
	names := slices.DeleteFunc(canon.Keys(fields), func(name string) bool { return !isVersion(name) })
	return pick(fields, append(names, "body", "text", "description", "message", "size")...)
}

// relatedVersions returns a fact for the id and for each version field of the nested objects in a response, such as a
// branch's commit.
func relatedVersions(fields canon.Object) map[string]string {
	facts := map[string]string{}
	for name, field := range fields {
		inner := fieldsOf(objectOf(field))
		for key, schema := range inner {
			// An object with its own id, such as an owner, changes version for unrelated reasons.
			isOwn := isVersion(key) && inner["id"] == nil
			if isIdentifier(name) && (key == "id" || isOwn) && !isNested(objectOf(schema)) {
				facts[name+"_"+key] = fmt.Sprintf("result.body.?%s.orValue(null) == null ? optional.none() : result.body.%[1]s.?%s", name, key)
			}
		}
	}
	return facts
}

// hasVersion reports whether a response has a version field.
func hasVersion(shown canon.Object) bool {
	return slices.ContainsFunc(canon.Keys(fieldsOf(shown)), isVersion)
}
