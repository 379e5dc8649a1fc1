// Package api defines the JSON requests and replies of Doorsill's doors (its HTTP listeners). It imports only the
// standard library. Start with [Proposal], [Decision] and [Intent]. The terms are explained in docs/glossary.md.
//
// The sets of states and verdicts are fixed. Later versions may add reason codes and reply fields, so a client must
// tolerate ones that it does not know.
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

// Decimal is a number stored as the exact text that was sent. It is encoded as a JSON string, and decoded from a string
// or a number.
type Decimal string

// UnmarshalJSON keeps the digits of a JSON number, so that no precision is lost to floating point.
func (d *Decimal) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		return json.Unmarshal(data, (*string)(d))
	}
	*d = Decimal(data)
	return nil
}

// Duration is a time.Duration that is encoded as text, such as "90s", "1h30m" or "7d".
type Duration time.Duration

var wholeDays = regexp.MustCompile(`^(\d{1,5})d$`)

// ParseDuration parses Go's duration syntax or a whole number of days. It rejects a duration that is negative or longer
// than 100 years.
func ParseDuration(text string) (time.Duration, error) {
	const longest = 100 * 365 * 24 * time.Hour
	goSyntax := text
	if match := wholeDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		goSyntax = strconv.Itoa(days*24) + "h"
	}
	span, err := time.ParseDuration(goSyntax)
	if err != nil || span < 0 || span > longest {
		return 0, fmt.Errorf("%.40q is not a duration; write one such as 90s, 15m, 24h or 7d", text)
	}
	return span, nil
}

var trailingZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// String returns the duration in Go's syntax, without trailing zeros: 24h, not 24h0m0s.
func (d Duration) String() string { return trailingZeros.Replace(time.Duration(d).String()) }

// MarshalText encodes the duration with [Duration.String].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText decodes the duration with [ParseDuration].
func (d *Duration) UnmarshalText(text []byte) error {
	span, err := ParseDuration(string(text))
	*d = Duration(span)
	return err
}

// Problem is an RFC 9457 error reply. It means that the request itself failed. A refused proposal is a [Decision]
// instead.
type Problem struct {
	Title   string   `json:"title"`
	Status  int      `json:"status"`
	Detail  string   `json:"detail"`
	Reasons []Reason `json:"reasons,omitempty" doc:"Set when a rule refused the request."`
}

func (p *Problem) Error() string { return p.Detail }
