package canon

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Number is a JSON number as text. It never passes through a float.
type Number = json.Number

// MaxDigits is how many characters a number may have.
const MaxDigits = 400

// A number is written without an exponent while that takes no more padding
// zeros than this, so 256-bit integers stay integers and 1e999 stays short.
const maxZeros = 40

var grammar = regexp.MustCompile(`^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d{1,4}))?$`)

// Int is n as a Number.
func Int(n int64) Number { return Number(strconv.FormatInt(n, 10)) }

// Reduce gives the one spelling of n's value: 5000, 5000.0 and 5e3 all become
// 5000. It refuses what is not a JSON number.
func Reduce(n Number) (Number, error) {
	if small, err := strconv.ParseInt(string(n), 10, 64); err == nil && Int(small) == n {
		return n, nil
	}
	parts := grammar.FindStringSubmatch(string(n))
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
	reduced := sign + place(digits, exponent)
	if len(reduced) > MaxDigits || exponent < -9999 || exponent > 9999 {
		return "", fmt.Errorf("%.40q is too long or too far from zero", n)
	}
	return Number(reduced), nil
}

// place writes digits × 10^exponent.
func place(digits string, exponent int) string {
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
