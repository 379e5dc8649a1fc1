// Package prerequisite lets a test need something besides Go.
package prerequisite

import (
	"os"
	"testing"
)

// Missing skips a test for the want of something, or fails it where CI=true.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
