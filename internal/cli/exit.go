package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// exitCode is returned by a command that has already printed its result. It sets the exit code and prints nothing.
type exitCode int

const (
	exitFailed  exitCode = 1
	exitUsage   exitCode = 2
	exitOpen    exitCode = 3
	exitRefused exitCode = 4
)

func (e exitCode) Error() string { return fmt.Sprint("exit ", int(e)) }

// usageError is an error in the command line. It exits with exitUsage.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// hintError is an error with extra lines that tell the user how to fix it.
type hintError struct {
	error
	hints []string
}

func (h hintError) Unwrap() error { return h.error }

func withHint(err error, lines ...string) error { return hintError{err, lines} }

// reportError prints err, if there is one, and returns the exit code.
func (a *app) reportError(c *cobra.Command, err error) int {
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok && a.json {
		a.out.JSON(problem)
	}
	if faults, ok := errors.AsType[yamlfile.Diagnostics](err); ok {
		a.showDiagnostics(faults)
		return int(exitFailed)
	}
	a.errOut.Line("doorsill: %v", err)
	if h, ok := errors.AsType[hintError](err); ok {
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
