package openapi

import (
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	input "github.com/doorsill/doorsill/internal/release/schema"
)

// allowRemoval lets each optional field of a merge patch be null, which removes it.
func allowRemoval(schema canon.Object) {
	for _, form := range forms(schema) {
		for name, field := range objectOf(form["properties"]) {
			allowRemoval(objectOf(field))
			if !isRequired(form, name) && !takesNull(objectOf(field)) {
				input.AllowNull(objectOf(field))
			}
		}
	}
}

func takesNull(schema canon.Object) bool { return slices.ContainsFunc(forms(schema), isNullable) }

// nullChecks refuses a null in a form, which has no way to write one. The field would be left as it is, and not cleared.
func (r *request) nullChecks() (checks []any) {
	if r.body != "form" {
		return nil
	}
	for _, a := range r.bodyFields() {
		if !r.isWhole(a) && takesNull(a.schema) {
			checks = append(checks, newBlock().
				set("that", fmt.Sprintf("!has(args.%s) || args.%[1]s != null", a.name)).
				set("else", "a form cannot carry null; give "+a.name+" a value, or leave it out"))
		}
	}
	return checks
}
