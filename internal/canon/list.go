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
