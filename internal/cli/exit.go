package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// exit ends a command that has already said all there is to say.
type exit int

const (
	exitFailed  exit = 1
	exitUsage   exit = 2
	exitOpen    exit = 3
	exitRefused exit = 4
)

func (e exit) Error() string { return fmt.Sprint("exit ", int(e)) }

// usageError is a fault of the command line itself.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// hinted is an error with the lines that say what to do about it.
type hinted struct {
	error
	lines []string
}

func (h hinted) Unwrap() error { return h.error }

func hint(err error, lines ...string) error { return hinted{err, lines} }

// finish says what went wrong, if anything, and gives the exit code.
func (a *app) finish(c *cobra.Command, err error) int {
	if code, is := errors.AsType[exit](err); is || err == nil {
		return int(code)
	}
	if problem, is := errors.AsType[*api.Problem](err); is && a.json {
		a.out.JSON(problem)
	}
	if faults, is := errors.AsType[yamlfile.Faults](err); is {
		a.faults(faults)
		return int(exitFailed)
	}
	a.aside.Line("doorsill: %v", err)
	if h, is := errors.AsType[hinted](err); is {
		for _, line := range h.lines {
			a.aside.Whole("%s", line)
		}
	}
	if errors.As(err, new(usageError)) {
		a.aside.Line("See `%s --help`.", c.CommandPath())
		return int(exitUsage)
	}
	return int(exitFailed)
}
