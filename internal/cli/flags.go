package cli

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/mcp"
)

// addressValue is a flag for a listen address. It rejects an empty value, which would mean all interfaces.
type addressValue struct{ text *string }

func (a addressValue) String() string { return *a.text }
func (addressValue) Type() string     { return "host:port" }

func (a addressValue) Set(text string) error {
	if _, _, err := net.SplitHostPort(text); err != nil {
		return errors.New("write a host and a port, as in 127.0.0.1:7411")
	}
	*a.text = text
	return nil
}

// durationValue is a flag for a duration in the API's format, which includes days.
type durationValue time.Duration

func (d *durationValue) String() string        { return api.Duration(*d).String() }
func (*durationValue) Type() string            { return "duration" }
func (d *durationValue) Set(text string) error { return (*api.Duration)(d).UnmarshalText([]byte(text)) }

func durationFlag(c *cobra.Command, to *time.Duration, name string, defaultValue time.Duration, help string) {
	*to = defaultValue
	c.Flags().Var((*durationValue)(to), name, help)
}

// timeValue is a flag that takes a time, a date, or an offset from now.
type timeValue struct {
	at *time.Time
	// direction is the sign of an offset that has no minus sign: ago or ahead.
	direction time.Duration
}

const ago, ahead = -1, 1

func (v timeValue) String() string { return formatTime(*v.at) }
func (timeValue) Type() string     { return "time" }

func (v timeValue) Set(text string) (err error) {
	length, back := strings.CutPrefix(text, "-")
	if span, err := api.ParseDuration(length); err == nil {
		way := v.direction
		if back {
			way = ago
		}
		*v.at = time.Now().Add(span * way)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		*v.at, err = time.ParseInLocation(layout, text, time.Local)
		if err == nil {
			return nil
		}
	}
	return errors.New("write how long " + either(v.direction == ago, "ago", "from now") +
		", as in 24h, or a time, as in 2026-03-01 or 2026-03-01T09:00:00Z")
}

// versionValue is a flag for a case's version. It rejects zero, which the API would treat as the latest version.
type versionValue struct{ number *int64 }

func (v versionValue) String() string { return strconv.FormatInt(*v.number, 10) }
func (versionValue) Type() string     { return "int" }

func (v versionValue) Set(text string) (err error) {
	*v.number, err = strconv.ParseInt(text, 10, 64)
	if err != nil || *v.number < 1 {
		return errors.New("versions start at 1")
	}
	return nil
}

func requireFlags(c *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = c.MarkFlagRequired(name) // fails only if there is no such flag
	}
}

func completeFlag(c *cobra.Command, flag string, choices ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// nonEmpty is a string flag that rejects an empty value. Otherwise an unset shell variable would silently select the
// admin token, or create a grant without a limit.
type nonEmpty struct{ text *string }

func (f nonEmpty) String() string { return *f.text }
func (nonEmpty) Type() string     { return "string" }

func (f nonEmpty) Set(text string) error {
	*f.text = text
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty; if it comes from a shell variable, check that the variable is set")
	}
	return nil
}

// holdValue is the --hold flag: a duration that is positive and no longer than the server will wait.
type holdValue struct{ *durationValue }

func (h holdValue) Set(text string) error {
	err := h.durationValue.Set(text)
	if span := time.Duration(*h.durationValue); err == nil && (span <= 0 || span > door.MaxWait) {
		return errors.New("it must be more than zero, and at most 2m")
	}
	return err
}

func holdFlag(c *cobra.Command, to *time.Duration) {
	*to = mcp.DefaultHold
	c.Flags().Var(holdValue{(*durationValue)(to)}, "hold",
		"how long an MCP call waits for approval before replying that it is pending")
}
