package screen

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

var plainKey = regexp.MustCompile(`^\w[\w.-]*$`)

// Outline formats a whole JSON document as indented lines. Strings are quoted, or prefixed with a bar if they have
// several lines, so that a value cannot be mistaken for another field.
func Outline(document []byte) []string {
	var value any
	switch err := canon.Decode(document, &value); {
	case len(document) == 0:
		return nil
	case err != nil:
		return []string{string(document)}
	}
	return outline(value)
}

func outline(value any) (lines []string) {
	switch v := value.(type) {
	case string:
		if strings.Contains(strings.TrimSuffix(v, "\n"), "\n") {
			return outlineText(v)
		}
	case map[string]any:
		for _, key := range canon.Keys(v) {
			label := key
			if !plainKey.MatchString(key) {
				label = strconv.Quote(key)
			}
			lines = append(lines, outlineEntry(label+":", v[key])...)
		}
	case []any:
		for _, item := range v {
			lines = append(lines, outlineEntry("-", item)...)
		}
	}
	if lines == nil {
		return []string{string(canon.Bytes(value))}
	}
	return lines
}

func outlineEntry(label string, value any) []string {
	const short = 48
	compact, nested := string(canon.Bytes(value)), outline(value)
	if nested[0] == compact || len(compact) <= short && !strings.Contains(compact, `\n`) {
		return []string{label + " " + compact}
	}
	lines := []string{label}
	for _, line := range nested {
		lines = append(lines, "  "+line)
	}
	return lines
}

func outlineText(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, "│ "+strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "→   "))
	}
	return lines
}
