// Package program builds the doorsill program for tests that run it.
package program

import (
	"fmt"
	"os/exec"
)

// Build writes the program to path. It copies the executable that go run makes, because go run keeps that in the build
// cache, whereas go build would spend seconds linking it again for every package and every run.
func Build(path string) error {
	out, err := exec.Command("go", "run", "-exec", "cp", "github.com/doorsill/doorsill/cmd/doorsill", path).CombinedOutput()
	if err != nil {
		return fmt.Errorf("building doorsill: %w\n%s", err, out)
	}
	return nil
}
