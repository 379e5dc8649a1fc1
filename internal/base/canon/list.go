package canon

import "slices"

// Keys returns a map's keys in sorted order.
func Keys[V any](m map[string]V) []string { return sortedKeys(make([]string, 0, len(m)), m) }

func sortedKeys[V any](buf []string, m map[string]V) []string {
	for key := range m {
		buf = append(buf, key)
	}
	slices.Sort(buf)
	return buf
}

// Set returns the values without duplicates, sorted by their canonical forms.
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

// Distinct merges lists of strings into one sorted list without duplicates. It returns nil if they are all empty.
func Distinct[T ~string](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// List returns v if it is a list, nil if v is nil, and otherwise a list with v as its only item.
func List(v any) []any {
	if list, is := v.([]any); is || v == nil {
		return list
	}
	return []any{v}
}
