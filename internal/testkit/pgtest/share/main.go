// Command share runs a command with one PostgreSQL cluster for the tests of all packages:
//
//	go run ./internal/testkit/pgtest/share go test ./...
package main

import (
	"log"
	"os"
	"os/exec"
	"os/signal"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: share COMMAND [ARGUMENT...]")
	}
	// Ctrl-C ends the command. This process stays to stop the cluster.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	command := exec.Command(os.Args[1], os.Args[2:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := pgtest.Share(command); err != nil {
		log.Fatal(err)
	}
}
