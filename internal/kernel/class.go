package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
)

// clearanceCovers reports whether a clearance covers a class of confidentiality. If either is unknown, it does not.
func clearanceCovers(clearance, class string) bool {
	rank := slices.Index(api.Classes(), class)
	return rank >= 0 && rank <= slices.Index(api.Classes(), clearance)
}

// validateClass checks a field that names a class, or is left empty for its default.
func validateClass(field, class string) error {
	if class != "" && !slices.Contains(api.Classes(), class) {
		return Invalidf("%s is %.60q; write one of %v", field, class, api.Classes())
	}
	return nil
}
