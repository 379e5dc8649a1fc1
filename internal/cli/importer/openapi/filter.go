package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Filter selects operations by glob patterns. An operation must match at least one pattern of each non-empty list.
type Filter struct{ Operations, Tags, Paths, Methods []string }

func (c Filter) apply(all []*operation) ([]*operation, error) {
	chosen := slices.Clone(all)
	for _, by := range []struct {
		what     string
		patterns []string
		values   func(op *operation) []string
	}{
		{"id", c.Operations, func(op *operation) []string { return []string{op.id()} }},
		{"tag", c.Tags, func(op *operation) []string { return each(canon.List(op.written["tags"]), textOf) }},
		{"path", c.Paths, func(op *operation) []string { return []string{op.path} }},
		{"method", each(c.Methods, strings.ToLower), func(op *operation) []string { return []string{op.method} }},
	} {
		if len(by.patterns) == 0 {
			continue
		}
		known := slices.DeleteFunc(canon.Distinct(each(all, by.values)...), func(value string) bool { return value == "" })
		for _, pattern := range by.patterns {
			if !slices.ContainsFunc(known, func(value string) bool { return glob.Match(pattern, value) }) {
				hint := yamlfile.Suggest(pattern, known)
				return nil, OptionError{fmt.Errorf("no operation has the %s %.100q; %s", by.what, pattern, hint)}
			}
		}
		chosen = slices.DeleteFunc(chosen, func(op *operation) bool {
			return !slices.ContainsFunc(by.values(op), func(value string) bool { return glob.Any(by.patterns, value) })
		})
	}
	if len(chosen) == 0 {
		return nil, OptionError{fmt.Errorf("none of its %d operations matches all the filters at once", len(all))}
	}
	return chosen, nil
}
