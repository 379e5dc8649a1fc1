package openapi

import (
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// allowRemoval lets each optional field of a JSON merge patch be null, which removes that field.
func allowRemoval(patch canon.Object) {
	for _, form := range alternatives(patch) {
		for name, field := range fieldsOf(form) {
			allowRemoval(objectOf(field))
			if !isRequired(form, name) && !takesNull(objectOf(field)) {
				schema.AllowNull(objectOf(field))
			}
		}
	}
}

func takesNull(schema canon.Object) bool {
	return slices.ContainsFunc(alternatives(schema), isNullable)
}

// nullChecks returns preconditions that reject a null in a form body. A form cannot encode null, so the field would be
// left unchanged instead of cleared.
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
