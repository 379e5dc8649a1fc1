package schema

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Limits on arguments. They apply after defaults are filled in.
const (
	MaxDepth  = 32
	MaxText   = 512 << 10
	MaxValues = 20_000
	// MaxExponent stops a short number such as 1e9999 from expanding to thousands of digits.
	MaxExponent = 400
)

// checkLimits returns "" if v is within the limits. Otherwise it returns the rest of an error message: the path inside
// v, and the limit that is exceeded. It adds the number of values that it visits to *values.
func checkLimits(v any, depth int, values *int) string {
	*values++
	if *values > MaxValues {
		return fmt.Sprintf(" exceeds the limit of %d values in all", MaxValues)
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
			if problem := checkLimits(item, depth+1, values); problem != "" {
				return fmt.Sprintf(".%d%s", i, problem)
			}
		}
	case canon.Object:
		for _, key := range canon.Keys(v) {
			if problem := checkLimits(v[key], depth+1, values); problem != "" {
				return fmt.Sprintf(".%.40s%s", key, problem)
			}
		}
	}
	return ""
}
