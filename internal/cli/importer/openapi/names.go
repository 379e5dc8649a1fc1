package openapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	invalidInName = regexp.MustCompile(`[^\w.-]+`)
	titleWord     = regexp.MustCompile(`[\pL\pM\d]+`)
)

// nameFromTitle returns the first word of an API's title that is usable as a name and is not generic.
func nameFromTitle(title string) string {
	for _, word := range titleWord.FindAllString(strings.ToLower(brief(title)), -1) {
		if isIdentifier(word) && len(word) <= 40 &&
			!slices.Contains([]string{"a", "an", "the", "api", "rest", "swagger", "openapi"}, word) {
			return word
		}
	}
	return "api"
}

// actionNames gives each operation a unique action name. It must be given all the operations, so that a name does not
// depend on which ones are selected.
func actionNames(prefix string, all []*operation) map[*operation]string {
	clean := func(text string) string {
		return strings.Trim(invalidInName.ReplaceAllString(strings.ReplaceAll(brief(text), "/", "."), "_"), "_.")
	}
	uses := map[string]int{}
	for _, op := range all {
		uses[clean(op.id())]++
	}
	names, taken := map[*operation]string{}, map[string]int{}
	for _, op := range all {
		byPath := op.method + "_" + clean(strings.NewReplacer("/", "_", "{", "", "}", "").Replace(strings.Trim(op.path, "/")))
		suffix := clean(op.id())
		if suffix == "" || uses[suffix] > 1 {
			suffix = strings.TrimSuffix(byPath, "_")
		}
		stem := fmt.Sprintf("%.120s", prefix+"."+suffix)
		name := stem
		for taken[name] > 0 {
			taken[stem]++
			name = fmt.Sprint(stem, "_", taken[stem])
		}
		names[op], taken[name] = name, 1
	}
	return names
}
