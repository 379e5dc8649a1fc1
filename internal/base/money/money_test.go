package money_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

func TestParsing(t *testing.T) {
	for text, want := range map[string]string{
		`{"currency": "GBP", "value": 5000}`:     "5000.00 GBP = 500000",
		`{"currency": "GBP", "value": "5000"}`:   "5000.00 GBP = 500000",
		`{"currency": "GBP", "value": "5000.0"}`: "5000.00 GBP = 500000",
		`"0.07 GBP"`:                             "0.07 GBP = 7",
		`"0 GBP"`:                                "0.00 GBP = 0",
		`"19.9900 GBP"`:                          "19.99 GBP = 1999",
		`"500 JPY"`:                              "500 JPY = 500",
		`"1.005 KWD"`:                            "1.005 KWD = 1005",
		`"9999999999999999.99 GBP"`:              "9999999999999999.99 GBP = 999999999999999999",

		`"10000000000000000 GBP"`:           "too large",
		`"99999999999999999999 GBP"`:        "too large",
		`"-1 GBP"`:                          "not an amount",
		`"+1 GBP"`:                          "not an amount",
		`"NaN GBP"`:                         "not an amount",
		`"Infinity GBP"`:                    "not an amount",
		`"1,800 GBP"`:                       "not an amount",
		`"٥ GBP"`:                           "not an amount",
		`"010 GBP"`:                         "not an amount",
		`"00 GBP"`:                          "not an amount",
		`".5 GBP"`:                          "not an amount",
		`"1.2.3 GBP"`:                       "not an amount",
		`"1.-5 GBP"`:                        "not an amount",
		`"1. GBP"`:                          "not an amount",
		`{"currency": "GBP", "value": 5e3}`: "not an amount",
		`{"currency": "GBP", "value": ""}`:  "not an amount",
		`"1.005 GBP"`:                       "too many decimals",
		`"1.800 EUR"`:                       "too many decimals",
		`"1.5 JPY"`:                         "too many decimals",
		`"1 gbp"`:                           "not a currency",
		`"1 ZZZ"`:                           "not a currency",
		`{"currency": "", "value": "1"}`:    "not a currency",
		`5000`:                              "money is",
		`{"value": "1"}`:                    "money is",

		`{"currency": "GBP", "value": "1", "fee": "9"}`: "money is",
	} {
		var amount money.Money
		err := amount.UnmarshalJSON([]byte(text))
		if got := fmt.Sprint(amount, " = ", amount.Minor()); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestDifferentCurrenciesCannotBeCombined(t *testing.T) {
	pound, _ := money.New("1", "GBP")
	euro, _ := money.New("1", "EUR")
	_, compared := pound.Compare(euro)
	_, added := pound.Add(euro)
	_, subtracted := pound.Sub(euro)
	if compared == nil || added == nil || subtracted == nil {
		t.Error(compared, added, subtracted)
	}
}

func TestAmountsRoundTripThroughTextAndArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code, minor := rapid.SampledFrom([]string{"JPY", "GBP", "KWD", "CLF"}).Draw(t, "code"), rapid.Int64Range(0, money.MaxMinor)
		a, _ := money.FromMinor(minor.Draw(t, "a"), code)
		b, _ := money.FromMinor(minor.Draw(t, "b"), code)
		for _, encoded := range []any{a.String(), canon.Value(a)} {
			if read, err := money.From(encoded); read != a {
				t.Fatalf("%v was read as %v, %v", encoded, read, err)
			}
		}
		sum, err := a.Add(b)
		if rest, _ := sum.Sub(b); (err != nil) != (a.Minor()+b.Minor() > money.MaxMinor) || err == nil && rest != a {
			t.Fatalf("%v + %v = %v, %v", a, b, sum, err)
		}
	})
}

func FuzzReadingLosesNothing(f *testing.F) {
	f.Add("1800.50", "GBP")
	f.Add("1.0000", "JPY")
	f.Fuzz(func(t *testing.T, value, code string) {
		amount, err := money.New(value, code)
		if err != nil {
			return
		}
		given, _ := new(big.Rat).SetString(value)
		read, _ := new(big.Rat).SetString(amount.Value())
		if given.Cmp(read) != 0 || read.Sign() < 0 || amount.Currency() != code {
			t.Errorf("%s %s was read as %v", value, code, amount)
		}
	})
}
