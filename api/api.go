// Package api holds the types that travel through Doorsill's doors. It imports
// only the standard library.
//
// States and verdicts are closed sets. Reason codes are an open one, and
// replies may gain fields, so a client must tolerate what it does not know.
package api

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Money is an exact amount in one ISO 4217 currency.
type Money struct {
	Currency string  `json:"currency" example:"GBP"`
	Value    Decimal `json:"value"`
}

func (m Money) String() string { return string(m.Value) + " " + m.Currency }

// Decimal is a number kept as the text that was sent. It is written as a JSON
// string and read from a string or a number.
type Decimal string

// UnmarshalJSON keeps a number's digits, so that it never becomes a float.
func (d *Decimal) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		return json.Unmarshal(data, (*string)(d))
	}
	*d = Decimal(data)
	return nil
}

// Duration is a span of time written as text, such as "90s", "1h30m" or "7d".
type Duration time.Duration

var wholeDays = regexp.MustCompile(`^(\d{1,5})d$`)

// ParseDuration reads Go's duration syntax or a whole number of days. It
// refuses a negative span and one of more than a hundred years.
func ParseDuration(text string) (time.Duration, error) {
	const longest = 100 * 365 * 24 * time.Hour
	spelled := text
	if match := wholeDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		spelled = strconv.Itoa(days*24) + "h"
	}
	span, err := time.ParseDuration(spelled)
	if err != nil || span < 0 || span > longest {
		return 0, fmt.Errorf("%.40q is not a duration; write one such as 90s, 15m, 24h or 7d", text)
	}
	return span, nil
}

var trailingZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// String is the span in Go's duration syntax, without trailing zeros: 24h, not 24h0m0s.
func (d Duration) String() string { return trailingZeros.Replace(time.Duration(d).String()) }

// MarshalText writes [Duration.String].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what [ParseDuration] reads.
func (d *Duration) UnmarshalText(text []byte) error {
	span, err := ParseDuration(string(text))
	*d = Duration(span)
	return err
}

// Problem is an RFC 9457 problem: the request itself failed.
type Problem struct {
	Title   string   `json:"title"`
	Status  int      `json:"status"`
	Detail  string   `json:"detail"`
	Reasons []Reason `json:"reasons,omitempty" doc:"Set when a rule refused the request."`
}

func (p *Problem) Error() string { return p.Detail }
