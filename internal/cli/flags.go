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

// addressValue is a flag that says where to listen. It refuses an empty value, which
// the system would take for every interface.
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

// durationValue is a flag that reads what the API reads, days included.
type durationValue time.Duration

func (d *durationValue) String() string        { return api.Duration(*d).String() }
func (*durationValue) Type() string            { return "duration" }
func (d *durationValue) Set(text string) error { return (*api.Duration)(d).UnmarshalText([]byte(text)) }

func durationFlag(c *cobra.Command, to *time.Duration, name string, usual time.Duration, help string) {
	*to = usual
	c.Flags().Var((*durationValue)(to), name, help)
}

// timeValue is a flag that takes a time, a day, or a span from now.
type timeValue struct {
	at *time.Time
	// direction is where a span leads, unless it has a minus sign.
	direction time.Duration
}

const ago, ahead = -1, 1

func (i timeValue) String() string { return formatTime(*i.at) }
func (timeValue) Type() string     { return "time" }

func (i timeValue) Set(text string) (err error) {
	length, back := strings.CutPrefix(text, "-")
	if span, err := api.ParseDuration(length); err == nil {
		way := i.direction
		if back {
			way = ago
		}
		*i.at = time.Now().Add(span * way)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		*i.at, err = time.ParseInLocation(layout, text, time.Local)
		if err == nil {
			return nil
		}
	}
	return errors.New("write how long " + either(i.direction == ago, "ago", "from now") + ", as in 24h, or a time, as in 2026-03-01 or 2026-03-01T09:00:00Z")
}

// versionValue is a flag for a case's version. It refuses zero, which the API would take for the latest.
type versionValue struct{ number *int64 }

func (v versionValue) String() string { return strconv.FormatInt(*v.number, 10) }
func (versionValue) Type() string     { return "int" }

func (v versionValue) Set(text string) (err error) {
	*v.number, err = strconv.ParseInt(text, 10, 64)
	if err != nil || *v.number < 1 {
		return errors.New("versions count from 1")
	}
	return nil
}

// The errors of these two only say that there is no such flag.

func requireFlags(c *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = c.MarkFlagRequired(name)
	}
}

func completeFlag(c *cobra.Command, flag string, choices ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// nonEmpty is a flag that refuses an empty value. Otherwise an unset shell
// variable would quietly mean the admin token, or a grant without a limit.
type nonEmpty struct{ text *string }

func (f nonEmpty) String() string { return *f.text }
func (nonEmpty) Type() string     { return "string" }

func (f nonEmpty) Set(text string) error {
	*f.text = text
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty; if it comes from a shell variable, set that")
	}
	return nil
}

// holdValue is a duration that a door can wait for.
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
	c.Flags().Var(holdValue{(*durationValue)(to)}, "hold", "how long an MCP call waits for approval before replying that it is pending")
}
