package packs

import (
	_ "embed"
	"strings"
)

// fixed has a line for each released contract that has since had a safety fix: the pack, the action and the old digest.
//
//go:embed fixed.txt
var fixed string

// Fixed returns the ID of the pack whose contract with this digest has since had a safety fix, or "" if there is none.
func Fixed(digest string) (id string) {
	for line := range strings.Lines(fixed) {
		if fields := strings.Fields(line); fields[2] == digest {
			return fields[0]
		}
	}
	return ""
}
