package canon

import "slices"

// Keys returns a map's keys in canonical order.
func Keys[V any](m map[string]V) []string { return sortedKeys(make([]string, 0, len(m)), m) }

func sortedKeys[V any](room []string, m map[string]V) []string {
	for key := range m {
		room = append(room, key)
	}
	slices.Sort(room)
	return room
}

// Set is each of the values once, in the order of their canonical forms.
func Set(values []any) []any {
	byForm := make(map[string]any, len(values))
	for _, v := range values {
		byForm[string(Bytes(v))] = v
	}
	set := make([]any, 0, len(byForm))
	for _, form := range Keys(byForm) {
		set = append(set, byForm[form])
	}
	return set
}

// Distinct is each text of some lists once, in order. It is nil if there are none.
func Distinct[T ~string](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// List lets one value stand for a list of it, and nil for none.
func List(v any) []any {
	if list, is := v.([]any); is || v == nil {
		return list
	}
	return []any{v}
}
