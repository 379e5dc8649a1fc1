package openapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Choice picks operations by patterns. An operation must match one of each list that is not empty.
type Choice struct{ Operations, Tags, Paths, Methods []string }

func (c Choice) of(all []*operation) ([]*operation, error) {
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
		known := slices.DeleteFunc(slices.Concat(each(all, by.values)...), func(value string) bool { return value == "" })
		slices.Sort(known)
		for _, pattern := range by.patterns {
			if !slices.ContainsFunc(known, func(value string) bool { return glob.Match(pattern, value) }) {
				return nil, OptionError{fmt.Errorf("no operation has the %s %.100q; %s", by.what, pattern, yamlfile.Suggest(pattern, slices.Compact(known)))}
			}
		}
		chosen = slices.DeleteFunc(chosen, func(op *operation) bool {
			return !slices.ContainsFunc(by.values(op), func(value string) bool { return glob.Any(by.patterns, value) })
		})
	}
	if len(chosen) == 0 {
		return nil, OptionError{fmt.Errorf("none of its %d operations matches every kind of pattern at once", len(all))}
	}
	return chosen, nil
}

var (
	foreignToName = regexp.MustCompile(`[^\w.-]+`)
	titleWord     = regexp.MustCompile(`[\pL\pM\d]+`)
)

// nameOf is the first word of a title that says whose API it is.
func nameOf(title string) string {
	for _, word := range titleWord.FindAllString(strings.ToLower(brief(title)), -1) {
		if isIdentifier(word) && len(word) <= 40 && !slices.Contains([]string{"a", "an", "the", "api", "rest", "swagger", "openapi"}, word) {
			return word
		}
	}
	return "api"
}

// actionNames go by all the operations, so that no name depends on which are chosen.
func actionNames(prefix string, all []*operation) map[*operation]string {
	clean := func(text string) string {
		return strings.Trim(foreignToName.ReplaceAllString(strings.ReplaceAll(brief(text), "/", "."), "_"), "_.")
	}
	uses := map[string]int{}
	for _, op := range all {
		uses[clean(op.id())]++
	}
	names, taken := map[*operation]string{}, map[string]int{}
	for _, op := range all {
		byPath := op.method + "_" + clean(strings.NewReplacer("/", "_", "{", "", "}", "").Replace(strings.Trim(op.path, "/")))
		stem := fmt.Sprintf("%.120s", prefix+"."+cmp.Or(when(uses[clean(op.id())] == 1, clean(op.id())), strings.TrimSuffix(byPath, "_")))
		name := stem
		for taken[name] > 0 {
			taken[stem]++
			name = fmt.Sprint(stem, "_", taken[stem])
		}
		names[op], taken[name] = name, 1
	}
	return names
}
