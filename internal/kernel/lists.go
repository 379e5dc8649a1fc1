package kernel

import "slices"

// all reports whether every item satisfies holds.
func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// appendUnique appends the values that the slice does not have yet.
func appendUnique[T comparable](to []T, values ...T) []T {
	for _, v := range values {
		if !slices.Contains(to, v) {
			to = append(to, v)
		}
	}
	return to
}

// difference returns the items that are not in exclude, in their order.
func difference[T comparable](items, exclude []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(exclude, item) })
}
