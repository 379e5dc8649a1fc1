// Package prerequisite handles tests that need a program that may not be installed.
package prerequisite

import (
	"os"
	"testing"
)

// Missing skips a test because a prerequisite is missing. If CI=true, it fails the test instead.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
