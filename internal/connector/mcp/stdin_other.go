//go:build !linux

package mcp

import (
	"errors"
	"os"
)

// readEnd is implemented only on Linux. Elsewhere, a request cannot be withdrawn from a pipe.
type readEnd struct{}

func openReadEnd(*os.File) (readEnd, error) { return readEnd{}, errors.ErrUnsupported }

func (readEnd) drain() []byte { return nil }

func (readEnd) close() {}
