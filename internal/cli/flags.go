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

// address is a flag that says where to listen. It refuses an empty value, which
// the system would take for every interface.
type address struct{ text *string }

func (a address) String() string { return *a.text }
func (address) Type() string     { return "host:port" }

func (a address) Set(text string) error {
	if _, _, err := net.SplitHostPort(text); err != nil {
		return errors.New("write a host and a port, as in 127.0.0.1:7411")
	}
	*a.text = text
	return nil
}

// duration is a flag that reads what the API reads, days included.
type duration time.Duration

func (d *duration) String() string        { return api.Duration(*d).String() }
func (*duration) Type() string            { return "duration" }
func (d *duration) Set(text string) error { return (*api.Duration)(d).UnmarshalText([]byte(text)) }

func durationFlag(c *cobra.Command, to *time.Duration, name string, usual time.Duration, help string) {
	*to = usual
	c.Flags().Var((*duration)(to), name, help)
}

// instant is a flag that takes a time, a day, or a span from now.
type instant struct {
	at *time.Time
	// way is where a span leads, unless it has a minus sign.
	way time.Duration
}

const ago, ahead = -1, 1

func (i instant) String() string { return moment(*i.at) }
func (instant) Type() string     { return "time" }

func (i instant) Set(text string) (err error) {
	length, back := strings.CutPrefix(text, "-")
	if span, err := api.ParseDuration(length); err == nil {
		way := i.way
		if back {
			way = ago
		}
		*i.at = time.Now().Add(span * way)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if *i.at, err = time.ParseInLocation(layout, text, time.Local); err == nil {
			return nil
		}
	}
	return errors.New("write how long " + either(i.way == ago, "ago", "from now") + ", as in 24h, or a time, as in 2026-03-01 or 2026-03-01T09:00:00Z")
}

// versionFlag is a flag for a case's version. It refuses zero, which the API would take for the latest.
type versionFlag struct{ number *int64 }

func (v versionFlag) String() string { return strconv.FormatInt(*v.number, 10) }
func (versionFlag) Type() string     { return "int" }

func (v versionFlag) Set(text string) (err error) {
	if *v.number, err = strconv.ParseInt(text, 10, 64); err != nil || *v.number < 1 {
		return errors.New("versions count from 1")
	}
	return nil
}

// The errors of these two only say that there is no such flag.

func require(c *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = c.MarkFlagRequired(name)
	}
}

func offer(c *cobra.Command, flag string, choices ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// filled is a flag that refuses an empty value. Otherwise an unset shell
// variable would quietly mean the admin token, or a grant without a limit.
type filled struct{ text *string }

func (f filled) String() string { return *f.text }
func (filled) Type() string     { return "string" }

func (f filled) Set(text string) error {
	if *f.text = text; strings.TrimSpace(text) == "" {
		return errors.New("it is empty; if it comes from a shell variable, set that")
	}
	return nil
}

// hold is a duration that a door can wait for.
type hold struct{ *duration }

func (h hold) Set(text string) error {
	err := h.duration.Set(text)
	if span := time.Duration(*h.duration); err == nil && (span <= 0 || span > door.MaxWait) {
		return errors.New("it must be more than zero, and at most 2m")
	}
	return err
}

func holdFlag(c *cobra.Command, to *time.Duration) {
	*to = mcp.DefaultHold
	c.Flags().Var(hold{(*duration)(to)}, "hold", "how long an MCP call waits for a person before it says what is pending")
}
