package canon

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Number is a JSON number, kept as text so that it is never rounded to a float.
type Number = json.Number

// MaxDigits is the maximum length of a number, in characters.
const MaxDigits = 400

// maxZeros is the most padding zeros with which a number is written without an exponent. It lets 256-bit integers stay
// integers, and keeps 1e999 short.
const maxZeros = 40

var numberPattern = regexp.MustCompile(`^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d{1,4}))?$`)

// Int converts n to a Number.
func Int(n int64) Number { return Number(strconv.FormatInt(n, 10)) }

// Reduce returns the canonical form of n: 5000, 5000.0 and 5e3 all become 5000. It fails if n is not a JSON number, or
// is too long.
func Reduce(n Number) (Number, error) {
	if small, err := strconv.ParseInt(string(n), 10, 64); err == nil && Int(small) == n {
		return n, nil
	}
	parts := numberPattern.FindStringSubmatch(string(n))
	if parts == nil || len(n) > MaxDigits {
		return "", fmt.Errorf("%.40q is not a number of at most %d characters", n, MaxDigits)
	}
	sign, whole, fraction := parts[1], parts[2], parts[3]
	exponent, _ := strconv.Atoi(parts[4])
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return "0", nil
	}
	exponent += len(padded) - len(digits) - len(fraction)
	reduced := sign + formatDecimal(digits, exponent)
	if len(reduced) > MaxDigits || exponent < -9999 || exponent > 9999 {
		return "", fmt.Errorf("%.40q has too many digits or too large an exponent", n)
	}
	return Number(reduced), nil
}

// formatDecimal formats digits × 10^exponent.
func formatDecimal(digits string, exponent int) string {
	point := len(digits) + exponent
	switch {
	case exponent > maxZeros || -point > maxZeros:
		return digits + "e" + strconv.Itoa(exponent)
	case exponent >= 0:
		return digits + strings.Repeat("0", exponent)
	case point > 0:
		return digits[:point] + "." + digits[point:]
	}
	return "0." + strings.Repeat("0", -point) + digits
}
