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

// customValue is a flag that a function parses. The help shows its kind, and its initial value unless that is "" or "0".
type customValue struct {
	kind, initial string
	set           func(text string) error
}

func (v customValue) Type() string          { return v.kind }
func (v customValue) String() string        { return v.initial }
func (v customValue) Set(text string) error { return v.set(text) }

// nonEmptyFlag adds a string flag that rejects an empty value. Otherwise an unset shell variable would silently select
// the admin token, or create a grant without a limit.
func nonEmptyFlag(c *cobra.Command, to *string, name, help string) {
	c.Flags().Var(nonEmpty(to), name, help)
}

func nonEmpty(to *string) customValue {
	return customValue{"string", *to, func(text string) error {
		*to = text
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty; if it comes from a shell variable, check that the variable is set")
		}
		return nil
	}}
}

// addressFlag adds a flag for a listen address. It rejects an empty value, which would mean all interfaces.
func addressFlag(c *cobra.Command, to *string, name, help string) {
	c.Flags().Var(customValue{"host:port", *to, func(text string) error {
		if _, _, err := net.SplitHostPort(text); err != nil {
			return errors.New("write a host and a port, as in 127.0.0.1:7411")
		}
		*to = text
		return nil
	}}, name, help)
}

// durationFlag adds a flag for a duration in the API's format, which includes days.
func durationFlag(c *cobra.Command, to *time.Duration, name string, defaultValue time.Duration, help string) {
	*to = defaultValue
	d := (*api.Duration)(to)
	c.Flags().Var(customValue{"duration", d.String(), func(text string) error {
		return d.UnmarshalText([]byte(text))
	}}, name, help)
}

// holdFlag adds --hold, a duration that is positive and no longer than the server will wait.
func holdFlag(c *cobra.Command, to *time.Duration) {
	*to = mcp.DefaultHold
	d := (*api.Duration)(to)
	c.Flags().Var(customValue{"duration", d.String(), func(text string) error {
		err := d.UnmarshalText([]byte(text))
		if err == nil && (*to <= 0 || *to > door.MaxWait) {
			return errors.New("it must be more than zero, and at most 2m")
		}
		return err
	}}, "hold", "how long an MCP call waits for approval before replying that it is pending")
}

const ago, ahead = "ago", "from now"

// timeFlag adds a flag that takes a time, a date, or an offset from now. The direction, ago or ahead, is the sign of an
// offset that has no minus sign.
func timeFlag(c *cobra.Command, to *time.Time, direction, name, help string) {
	c.Flags().Var(customValue{"time", "", func(text string) (err error) {
		length, back := strings.CutPrefix(text, "-")
		if span, err := api.ParseDuration(length); err == nil {
			if back || direction == ago {
				span = -span
			}
			*to = time.Now().Add(span)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
			*to, err = time.ParseInLocation(layout, text, time.Local)
			if err == nil {
				return nil
			}
		}
		return errors.New("write how long " + direction +
			", as in 24h, or a time, as in 2026-03-01 or 2026-03-01T09:00:00Z")
	}}, name, help)
}

// versionFlag adds a flag for a case's version. It rejects zero, which the API would treat as the latest version.
func versionFlag(c *cobra.Command, to *int64, name, help string) {
	c.Flags().Var(customValue{"int", "0", func(text string) (err error) {
		*to, err = strconv.ParseInt(text, 10, 64)
		if err != nil || *to < 1 {
			return errors.New("versions start at 1")
		}
		return nil
	}}, name, help)
}

func requireFlags(c *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = c.MarkFlagRequired(name) // fails only if there is no such flag
	}
}

func completeFlag(c *cobra.Command, flag string, choices ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
