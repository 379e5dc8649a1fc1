package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

const (
	exitFailed  exitCode = 1
	exitUsage   exitCode = 2
	exitOpen    exitCode = 3
	exitRefused exitCode = 4
)

func (e exitCode) Error() string { return fmt.Sprint("exit ", int(e)) }

// usageError is a fault of the command line itself.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// hintError is an error with the lines that say what to do about it.
type hintError struct {
	error
	hints []string
}

func (h hintError) Unwrap() error { return h.error }

func withHint(err error, lines ...string) error { return hintError{err, lines} }

// reportError says what went wrong, if anything, and gives the exit code.
func (a *app) reportError(c *cobra.Command, err error) int {
	if code, is := errors.AsType[exitCode](err); is || err == nil {
		return int(code)
	}
	if problem, is := errors.AsType[*api.Problem](err); is && a.json {
		a.out.JSON(problem)
	}
	if faults, is := errors.AsType[yamlfile.Diagnostics](err); is {
		a.showDiagnostics(faults)
		return int(exitFailed)
	}
	a.errOut.Line("doorsill: %v", err)
	if h, is := errors.AsType[hintError](err); is {
		for _, line := range h.hints {
			a.errOut.Unwrapped("%s", line)
		}
	}
	if errors.As(err, new(usageError)) {
		a.errOut.Line("See `%s --help`.", c.CommandPath())
		return int(exitUsage)
	}
	return int(exitFailed)
}
