//go:build !linux

package mcp

import (
	"errors"
	"os"
)

// readEnd exists only on Linux. Elsewhere, what is in a pipe stays there.
type readEnd struct{}

func openReadEnd(*os.File) (readEnd, error) { return readEnd{}, errors.ErrUnsupported }

func (readEnd) drain() []byte { return nil }

func (readEnd) close() {}
