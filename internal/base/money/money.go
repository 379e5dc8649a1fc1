// Package money represents exact amounts of money, and parses them strictly. It has no exchange rates, so amounts in
// different currencies cannot be compared or added. Start with [Money] and [From].
package money

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/bojanz/currency"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// MaxMinor is the largest amount, in minor units. The sum of a few such amounts still fits in an int64.
const MaxMinor = 999_999_999_999_999_999

// Money is a non-negative amount in one ISO 4217 currency.
type Money struct {
	currency string
	minor    int64
}

// New parses a decimal such as "1800.50" as an amount in the currency with the given code.
func New(value, code string) (Money, error) {
	decimals, err := decimalsOf(code)
	if err != nil {
		return Money{}, err
	}
	whole, padded, hasPoint := strings.Cut(value, ".")
	if !isDigits(whole) || whole != "0" && whole[0] == '0' || hasPoint && !isDigits(padded) {
		return Money{}, fmt.Errorf("%.40q is not an amount; write digits with an optional point, "+
			"such as 1800.50, with no sign, separator or exponent", value)
	}
	// Extra trailing zeros are accepted, except with exactly three decimals: in many countries 500.000 means half a
	// million.
	fraction := strings.TrimRight(padded, "0")
	if len(fraction) > decimals || len(padded) == 3 && decimals < 3 {
		return Money{}, fmt.Errorf("%.40q has too many decimals; %s has %d", value, code, decimals)
	}
	minor, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", decimals-len(fraction)), 10, 64)
	if err != nil {
		return Money{}, errTooLarge
	}
	return FromMinor(minor, code)
}

func isDigits(text string) bool { return text != "" && strings.TrimLeft(text, "0123456789") == "" }

var errTooLarge = errors.New("the amount is too large; it may have 18 digits, decimals included")

// FromMinor makes money from minor units, such as pence.
func FromMinor(minor int64, code string) (Money, error) {
	if _, err := decimalsOf(code); err != nil {
		return Money{}, err
	}
	if minor < 0 {
		return Money{}, errors.New("an amount of money cannot be negative")
	}
	if minor > MaxMinor {
		return Money{}, errTooLarge
	}
	return Money{code, minor}, nil
}

// withdrawn has the number of decimals of each currency that ISO 4217 has withdrawn since 2011, which the library
// lacks. Old charges and invoices still use them, and some providers still accept them.
var withdrawn = map[string]int{
	"ANG": 2, "BGN": 2, "CUC": 2, "EEK": 2, "HRK": 2, "LTL": 2, "LVL": 2,
	"MRO": 2, "SLL": 2, "STD": 2, "VEF": 2, "ZMK": 2, "ZWL": 2,
}

func decimalsOf(code string) (int, error) {
	if decimals, known := withdrawn[code]; known {
		return decimals, nil
	}
	decimals, known := currency.GetDigits(code)
	if !known {
		return 0, fmt.Errorf("%.40q is not a currency; write an ISO 4217 code in capitals, such as GBP", code)
	}
	return int(decimals), nil
}

// From parses text such as "1800.50 GBP", or a JSON object whose only fields are currency and value.
func From(v any) (Money, error) {
	switch v := v.(type) {
	case Money:
		return v, nil
	case string:
		if words := strings.Fields(v); len(words) == 2 {
			return New(words[0], words[1])
		}
	case canon.Object:
		code, ok := v["currency"].(string)
		if !ok || len(v) != 2 {
			break
		}
		switch value := v["value"].(type) {
		case string:
			return New(value, code)
		case canon.Number:
			return New(string(value), code)
		}
	}
	return Money{}, errors.New(`money is {"currency": "GBP", "value": "1800.50"} or "1800.50 GBP"`)
}

// Currency is the ISO 4217 code.
func (m Money) Currency() string { return m.currency }

// Minor is the amount in minor units.
func (m Money) Minor() int64 { return m.minor }

// Value returns the amount with exactly as many decimals as its currency has.
func (m Money) Value() string {
	decimals, _ := decimalsOf(m.currency)
	digits := fmt.Sprintf("%0*d", decimals+1, m.minor)
	point := len(digits) - decimals
	return strings.TrimSuffix(digits[:point]+"."+digits[point:], ".")
}

func (m Money) String() string { return m.Value() + " " + m.currency }

// Object is the canonical JSON form.
func (m Money) Object() canon.Object { return canon.Object{"currency": m.currency, "value": m.Value()} }

// Compare orders two amounts of one currency.
func (m Money) Compare(other Money) (int, error) {
	return cmp.Compare(m.minor, other.minor), m.checkSameCurrency(other)
}

// Add is the sum of two amounts of one currency.
func (m Money) Add(other Money) (Money, error) {
	sum, err := FromMinor(m.minor+other.minor, m.currency)
	return sum, cmp.Or(m.checkSameCurrency(other), err)
}

// Sub is the difference of two amounts of one currency.
func (m Money) Sub(other Money) (Money, error) {
	rest, err := FromMinor(m.minor-other.minor, m.currency)
	return rest, cmp.Or(m.checkSameCurrency(other), err)
}

func (m Money) checkSameCurrency(other Money) error {
	if m.currency != other.currency {
		return fmt.Errorf("%s and %s are different currencies", m.currency, other.currency)
	}
	return nil
}

// MarshalJSON writes [Money.Object].
func (m Money) MarshalJSON() ([]byte, error) { return canon.Bytes(m.Object()), nil }

// UnmarshalJSON accepts the same forms as [From].
func (m *Money) UnmarshalJSON(data []byte) error {
	value, err := canon.Parse(data)
	if err == nil {
		*m, err = From(value)
	}
	return err
}
