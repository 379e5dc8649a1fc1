package schema

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Limits on arguments, with their defaults applied.
const (
	MaxDepth  = 32
	MaxText   = 512 << 10
	MaxValues = 20_000
	// MaxExponent keeps a short number from standing for thousands of digits.
	MaxExponent = 400
)

// excess says which limit a value is past, after the path to where it is so.
// It counts the values that it passes.
func excess(v any, depth int, values *int) string {
	*values++
	if *values > MaxValues {
		return fmt.Sprintf(" is past the limit of %d values in all", MaxValues)
	}
	if depth > MaxDepth {
		return fmt.Sprintf(" nests more than %d deep", MaxDepth)
	}
	switch v := v.(type) {
	case string:
		if len(v) > MaxText {
			return fmt.Sprintf(" is longer than %d KiB", MaxText>>10)
		}
	case canon.Number:
		_, power, _ := strings.Cut(strings.ToLower(string(v)), "e")
		if exponent, _ := strconv.Atoi(power); max(exponent, -exponent) > MaxExponent {
			return fmt.Sprintf(" has an exponent beyond %d", MaxExponent)
		}
	case []any:
		for i, item := range v {
			if fault := excess(item, depth+1, values); fault != "" {
				return fmt.Sprintf(".%d%s", i, fault)
			}
		}
	case canon.Object:
		for _, key := range canon.Keys(v) {
			if fault := excess(v[key], depth+1, values); fault != "" {
				return fmt.Sprintf(".%.40s%s", key, fault)
			}
		}
	}
	return ""
}
