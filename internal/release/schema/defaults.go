package schema

import (
	"bytes"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Defaults lists the defaults of the optional fields in a tool's schema, each in the form `default "low" of priority`.
func Defaults(foreign any) []string {
	if !bytes.Contains(canon.Bytes(foreign), []byte(`"default"`)) {
		return nil
	}
	adapted, _, err := Adapt(foreign)
	if err != nil {
		return nil
	}
	return CompileWith(yamlfile.FromValue("", adapted, new(yamlfile.Diagnostics)), Options{Tool: true}).ToolDefaults
}

// removeDefaults stops the defaults of optional fields from being filled in, and returns them. In an update, they would
// overwrite fields that the agent did not mean to change. An argument for which keep is true retains all its defaults.
func (s *shape) removeDefaults(keep func(name string) bool) (removed []string) {
	seen := map[*shape]bool{}
	var visit func(at *shape, keep func(string) bool)
	visit = func(at *shape, keep func(string) bool) {
		if at == nil || seen[at] {
			return
		}
		seen[at] = true
		for name, field := range at.fields {
			if keep != nil && keep(name) {
				continue
			}
			if value := at.defaults[name]; value != nil && !slices.Contains(at.required, any(name)) {
				removed = append(removed, "default "+string(canon.Bytes(value))+" of "+name)
				delete(at.defaults, name)
			}
			visit(field, nil)
		}
		visit(at.elem, nil)
	}
	visit(s, keep)
	return canon.Distinct(removed)
}
