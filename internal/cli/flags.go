package cli

import (
	"errors"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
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

// The errors of these two only say that there is no such flag.

func require(c *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = c.MarkFlagRequired(name)
	}
}

func offer(c *cobra.Command, flag string, choices ...string) {
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// principal gives a bare name the prefix of its kind.
func principal(kind, name string) string {
	if name == "" || strings.Contains(name, ":") {
		return name
	}
	return kind + ":" + name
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
