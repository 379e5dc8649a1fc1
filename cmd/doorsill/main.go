// Doorsill is a boundary between AI agents and the systems they change.
package main

import (
	"os"

	"github.com/doorsill/doorsill/internal/cli"
)

func main() { os.Exit(cli.Main()) }
